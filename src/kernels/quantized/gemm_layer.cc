#include "src/kernels/quantized/gemm_layer.h"

#include <algorithm>
#include <utility>

#include "src/kernels/gemm/microkernel.h"
#include "src/kernels/quantized/addition.h"
#include "src/kernels/quantized/low_bit_weights.h"
#include "subgraph_builder/ops/matmul.h"

namespace keel::core::quantized {
namespace {

using gemm::GemmType;

ConvGeometry geometry_of(const NodeView& node) {
  if (node.op() != Op::FULLY_CONNECTED) return conv_geometry(node);
  const Shape& weights = node.input(1).shape;
  const WindowGeometry point{.input = 1, .output = 1, .taps = 1, .stride = 1, .dilation = 1};
  return {node.input(0).elements() / weights[1], point, point, weights[1], weights[0], 1};
}

bool takes_types(const NodeView& node) {
  const Value& input = node.input(0);
  const Value& output = node.output();
  switch (input.type) {
    case DType::kFloat32: return is_dynamic_range(node) && node.input(1).type != DType::kUint8;
    case DType::kInt16:
      return output.type == input.type && input.zero_point() == 0 &&
             has_plain_bias(node, kIntegerTypes);
    default: return Encoding::of(input) && Encoding::of(output);
  }
}

// Nothing unless the weights stay at four or two bits. Otherwise they are widened to bytes.
std::optional<gemm::RhsFormat> low_bit_format_of(const NodeView& node) {
  if (node.op() != Op::FULLY_CONNECTED || !is_dynamic_range(node)) return std::nullopt;
  return low_bit_format(node.input(1));
}

gemm::RhsFormat format_of(const NodeView& node) {
  if (const std::optional<gemm::RhsFormat> low_bit = low_bit_format_of(node)) return *low_bit;
  const ConvGeometry g = geometry_of(node);
  const Value& filter = node.input(1);
  const DType input = node.input(0).type;
  const int64_t k = filter.elements() / g.output_channels;
  const int64_t n = g.output_channels / g.groups;
  const bool transposed = node.op() != Op::DEPTHWISE_CONV_2D;
  return {.k = k,
          .n = n,
          .stride = transposed ? k : n,
          .transposed = transposed,
          .groups = g.groups,
          .type = input == DType::kFloat32 ? GemmType::kDynamicInt8
                  : input == DType::kInt16 ? GemmType::kInt16
                                           : GemmType::kInt8,
          .element = filter.type,
          .encoding = *filter_encoding(filter)};
}

Weights pack_filter(const KernelRequest& node, const gemm::Config& config) {
  return config.b.type == GemmType::kDynamicInt4 ? pack_low_bit_weights(node, config, node.input(1))
                                                 : gemm::pack_constant(node, config, node.input(1));
}

}  // namespace

bool GemmLayer::takes(const NodeView& node) {
  const Value& filter = node.input(1);
  if (node.output().elements() == 0 || node.input(0).elements() == 0 || !takes_types(node) ||
      (node.op() == Op::FULLY_CONNECTED &&
       node.attributes<FullyConnectedAttributes>().shuffled_weights)) {
    return false;
  }
  if (low_bit_format_of(node)) return true;
  if (!filter_encoding(filter)) return false;
  const gemm::RhsFormat format = format_of(node);
  const bool has_bytes = format.type == GemmType::kInt8;
  // Of a single channel, a depthwise convolution is an ordinary one.
  if (node.op() == Op::DEPTHWISE_CONV_2D && (format.groups > 1 || !has_bytes)) return false;
  return !filter.is_blockwise() && PaddedInput::accepts(geometry_of(node)) &&
         255 * 255 * format.k <= INT32_MAX && (!has_bytes || ChannelScaling::of(node, format.k));
}

GemmLayer::GemmLayer(const KernelRequest& node, ScratchLayout& scratch, const GemmLayer* sibling)
    : input_(sibling != nullptr ? sibling->input_
                                : PaddedInput(node.input(0), geometry_of(node), scratch)),
      config_(gemm::constant_config(node, format_of(node), input_.rows(), node.input(1))),
      packed_(pack_filter(node, config_)),
      scratch_(
          scratch.add<std::byte>(static_cast<int64_t>(config_.scratch_bytes), node.threads.size())),
      activation_(node.activation()) {
  if (sibling == nullptr && config_.microkernel->lhs_origin == 128) input_.prefer_int8();
  set_scaling(node);
  const int64_t padded = channels() + gemm::kColumnPadding;
  scales_.resize(config_.b.type == GemmType::kDynamicInt4 ? 0 : padded);
  wide_scales_.resize(config_.b.type == GemmType::kInt16 ? padded : 0);
  wide_biases_.resize(wide_scales_.size());
  biases_.resize(gemm::has_image_encodings(config_.b.type) ? padded : 0);
}

void GemmLayer::set_scaling(const NodeView& node) {
  if (config_.b.type == GemmType::kInt8) {
    ChannelScaling scaling = *ChannelScaling::of(node, config_.b.k);
    const uint8_t zero_point = Encoding::of(node.input(0))->zero_point;
    initial_sums_ = gemm::initial_sums(config_, packed_, zero_point, scaling.biases);
    scales_ = std::move(scaling.scales);
    range_ = ByteRange::of(node.output(), node.activation());
    return;
  }
  const Value& filter = node.input(1);
  const Value* bias = node.has_input(2) ? &node.input(2) : nullptr;
  initial_sums_ = gemm::initial_sums(config_, packed_);
  if (config_.b.type == GemmType::kInt16) {
    wide_range_ = Requantizer::of(node.output(), node.activation());
    for (int64_t c = 0; c < channels(); ++c) {
      wide_scales_.push_back(double{node.input(0).scale()} * channel_scale(filter, c) /
                             node.output().scale());
      wide_biases_.push_back(bias != nullptr ? load_integer(bias->type, bias->data, c) : 0);
    }
    return;
  }
  if (bias != nullptr) biases_.assign(bias->as<float>(), bias->as<float>() + channels());
  if (config_.b.type == GemmType::kDynamicInt4) return;  // Its panels hold its scales.
  for (int64_t c = 0; c < channels(); ++c) scales_.push_back(channel_scale(filter, c));
}

void GemmLayer::add_to_result(const NodeView& sum, ValueId result) {
  activation_ = sum.activation();
  addition_ = as_addition(sum);
  if (addition_ && sum.node().inputs[0] != result) std::swap(addition_->first, addition_->second);
}

// Profiles and tuning records know these names, whichever microkernel runs.
const char* GemmLayer::name() const {
  switch (config_.b.type) {
    case GemmType::kInt8: return "int8_gemm";
    case GemmType::kInt16: return "int16_gemm";
    case GemmType::kDynamicInt4: return low_bit_kernel_name(config_.b, input_.rows());
    default: return "dynamic_int8_gemm";
  }
}

void GemmLayer::multiply(const KernelCall& call, std::optional<size_t> thread, const gemm::Lhs& a,
                         int64_t rows, std::byte* output, const std::byte* addend) const {
  const int64_t stride = channels();
  const gemm::IntegerEpilogue epilogue{
      .initial_sums = initial_sums_.data(),
      .scales = scales_.data(),
      .range = range_,
      .biases = biases_.data(),
      .addend = addition_ ? nullptr : reinterpret_cast<const float*>(addend),
      .activation = activation_,
      .wide_scales = wide_scales_.data(),
      .wide_biases = wide_biases_.data(),
      .wide_range = wide_range_};
  const auto add_bytes = [&](gemm::IndexRange some, gemm::IndexRange columns) {
    const int64_t joined = columns.size() == stride ? some.size() : 1;
    for (int64_t row = some.begin; row < some.end; row += joined) {
      const int64_t at = row * stride + columns.begin;
      uint8_t* result = reinterpret_cast<uint8_t*>(output) + at;
      lines_->add(*addition_, result, reinterpret_cast<const uint8_t*>(addend) + at,
                  joined * columns.size(), result);
    }
  };
  const gemm::BlockCallback on_block = add_bytes;
  const gemm::Gemm operands{.config = config_,
                            .m = rows,
                            .a = a,
                            .b = config_.packs_b ? packed_.data() : call.input(1),
                            .c = output,
                            .c_stride = stride,
                            .integer_epilogue = &epilogue,
                            .scratch = scratch_.in(call, thread.value_or(0)),
                            .on_block = addition_ ? &on_block : nullptr};
  if (thread) {
    gemm::multiply(operands);
  } else {
    gemm::multiply(operands, call.threads);
  }
}

}  // namespace keel::core::quantized
