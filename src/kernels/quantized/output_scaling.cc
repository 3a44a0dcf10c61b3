#include "src/kernels/quantized/output_scaling.h"

#include <algorithm>
#include <utility>

namespace keel::core::quantized {
namespace {

using gemm::GemmType;

int64_t channels_of(const NodeView& node) { return node.output().shape.back(); }
int64_t padded_channels(const NodeView& node) { return channels_of(node) + gemm::kColumnPadding; }

}  // namespace

std::optional<GemmType> OutputScaling::type_for(const NodeView& node) {
  const Value& input = node.input(0);
  const Value& output = node.output();
  if (is_dynamic_range(node)) {
    if (node.input(1).type == DType::kUint8) return std::nullopt;
    return GemmType::kDynamicInt8;
  }
  if (!has_plain_bias(node, kIntegerTypes)) return std::nullopt;
  if (input.type == DType::kInt16 && output.type == input.type && input.zero_point() == 0) {
    return GemmType::kInt16;
  }
  if (Encoding::of(input) && Encoding::of(output)) return GemmType::kInt8;
  return std::nullopt;
}

OutputScaling::OutputScaling(const NodeView& node, const gemm::RhsFormat& format)
    : activation_(node.activation()) {
  switch (format.type) {
    case GemmType::kInt8: scale_to_bytes(node, format.k); break;
    case GemmType::kInt16: scale_to_int16(node); break;
    default: scale_to_floats(node, format.type);
  }
}

void OutputScaling::scale_to_bytes(const NodeView& node, int64_t k) {
  ChannelScaling scaling = ChannelScaling::with_odd_channels(node, k);
  input_zero_point_ = Encoding::of(node.input(0))->zero_point;
  integer_biases_ = std::move(scaling.biases);
  odd_channels_ = std::move(scaling.odd_channels);
  scales_ = std::move(scaling.scales);
  scales_.resize(padded_channels(node));
  range_ = ByteRange::of(node.output(), activation_);
}

void OutputScaling::scale_to_int16(const NodeView& node) {
  const Value* bias = node.has_input(2) ? &node.input(2) : nullptr;
  wide_range_ = Requantizer::of(node.output(), activation_);
  scales_.resize(padded_channels(node));
  wide_scales_.resize(padded_channels(node));
  wide_biases_.resize(padded_channels(node));
  for (int64_t c = 0; c < channels_of(node); ++c) {
    wide_scales_[c] =
        double{node.input(0).scale()} * channel_scale(node.input(1), c) / node.output().scale();
    if (bias != nullptr) {
      wide_biases_[c] = static_cast<double>(load_integer(bias->type, bias->data, c));
    }
  }
}

void OutputScaling::scale_to_floats(const NodeView& node, GemmType type) {
  biases_.resize(padded_channels(node));
  if (node.has_input(2)) std::copy_n(node.input(2).as<float>(), channels_of(node), biases_.begin());
  if (type == GemmType::kDynamicLowBit) return;  // Its panels hold its scales.
  scales_.resize(padded_channels(node));
  for (int64_t c = 0; c < channels_of(node); ++c) scales_[c] = channel_scale(node.input(1), c);
}

}  // namespace keel::core::quantized
