#include "src/kernels/f32/widened_operands.h"

#include <algorithm>
#include <array>
#include <memory>

#include "src/kernels/common/steps.h"

namespace keel::core::f32 {
namespace {

// Vectors can read across channels that have the same zero point.
Value as_read(const Value& value) {
  if (!value.is_quantized() || value.is_blockwise()) return value;
  const auto is_shared = [first = value.zero_point()](int32_t each) { return each == first; };
  if (!std::ranges::all_of(value.quantization->zero_points, is_shared)) return in_steps(value);
  Value steps = unscaled(value);
  steps.quantization = std::make_shared<const Quantization>(
      Quantization{.scales = {1}, .zero_points = {value.zero_point()}});
  return steps;
}

std::variant<VectorReader, RealReader> fastest_reader(const Value& value) {
  // The runs of a grid are not as short as its block_size.
  const bool has_long_runs = value.has_block_grid() && VectorReader::takes(unscaled(value));
  if (has_long_runs || VectorReader::takes(value)) return VectorReader(value);
  return RealReader(value);
}

}  // namespace

WideningReader::WideningReader(const Value& value) : reader_(fastest_reader(as_read(value))) {}

SumWriter::SumWriter(const NodeView& node, const WeightedSumForm& form, const Value& weights)
    : output_step_(step_of(node.output())), writer_(step_writer(node.output(), node.activation())) {
  const Value& input = node.input(form.input);
  const Value& output = node.output();
  rounds_in_float_ =
      !weights.is_blockwise() && element_bits(input.type) == 8 && element_bits(output.type) == 8;
  if (node.has_input(form.bias)) {
    const Value& bias = node.input(form.bias);
    bias_is_real_ = kFloatTypes.contains(bias.type) || weights.is_blockwise();
    bias_reader_.emplace(bias_is_real_ ? bias : in_steps(bias));
  }
  const bool has_channel_scales = weights.is_quantized() && !weights.is_blockwise();
  const bool has_plain_sums = output.type == DType::kInt32 && !output.is_quantized();
  multipliers_.assign(form.groups * form.columns, 1);
  for (size_t c = 0; c < multipliers_.size() && !has_plain_sums; ++c) {
    const float scale =
        has_channel_scales ? weights.quantization->scales[weights.is_per_tensor() ? 0 : c] : 1;
    multipliers_[c] = rounds_in_float_ ? input.scale() * scale / output.scale()
                                       : double{step_of(input)} * scale / output_step_;
  }
  if (output.type != DType::kInt32 && VectorWriter::takes(output)) {
    const Clamp bounds = node.activation();
    vector_writer_.emplace(in_steps(output), bounds_in_steps(bounds, step_of(output)));
  }
}

void SumWriter::read_biases(const std::byte* data, int64_t channel, int64_t count,
                            double* biases) const {
  if (!bias_reader_) return std::fill(biases, biases + count, 0);
  bias_reader_->read(data, channel, count, biases);
  for (int64_t c = 0; c < count && bias_is_real_; ++c) biases[c] /= output_step_;
}

void SumWriter::write(double* sums, const double* biases, int64_t channel, int64_t count,
                      int64_t first, std::byte* output) const {
  const double* multipliers = multipliers_.data() + channel;
  if (bias_is_real_) {
    for (int64_t c = 0; c < count; ++c) sums[c] = sums[c] * multipliers[c] + biases[c];
  } else if (rounds_in_float_) {
    for (int64_t c = 0; c < count; ++c) {
      sums[c] = static_cast<float>(sums[c] + biases[c]) * static_cast<float>(multipliers[c]);
    }
  } else {
    for (int64_t c = 0; c < count; ++c) sums[c] = (sums[c] + biases[c]) * multipliers[c];
  }
  if (!vector_writer_) return writer_.write(sums, first, count, output);
  std::array<float, kMostWidenedColumns + kTailPadding> steps;
  for (int64_t c = 0; c < count; ++c) steps[c] = static_cast<float>(sums[c]);
  vector_writer_->write(steps.data(), first, count, output);
}

}  // namespace keel::core::f32
