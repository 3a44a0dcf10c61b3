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

// Nothing unless the weights stay at four or two bits. Otherwise they are widened to bytes.
std::optional<gemm::RhsFormat> low_bit_format_of(const NodeView& node) {
  if (node.op() != Op::FULLY_CONNECTED || !is_dynamic_range(node)) return std::nullopt;
  return low_bit_format(node.input(1));
}

gemm::RhsFormat format_of(const NodeView& node) {
  if (const std::optional<gemm::RhsFormat> low_bit = low_bit_format_of(node)) return *low_bit;
  const ConvGeometry g = geometry_of(node);
  const Value& filter = node.input(1);
  const int64_t k = filter.elements() / g.output_channels;
  const int64_t n = g.output_channels / g.groups;
  const bool transposed = node.op() != Op::DEPTHWISE_CONV_2D;
  return {.k = k,
          .n = n,
          .stride = transposed ? k : n,
          .transposed = transposed,
          .groups = g.groups,
          .type = *OutputScaling::type_for(node),
          .element = filter.type,
          .encoding = *filter_encoding(filter)};
}

Weights pack_filter(const KernelRequest& node, const gemm::Config& config) {
  return config.b.type == GemmType::kDynamicLowBit
             ? pack_low_bit_weights(node, config, node.input(1))
             : gemm::pack_constant(node, config, node.input(1));
}

}  // namespace

bool GemmLayer::takes(const NodeView& node) {
  const Value& filter = node.input(1);
  if (node.output().elements() == 0 || node.input(0).elements() == 0 ||
      !OutputScaling::type_for(node) ||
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
         255 * 255 * format.k <= INT32_MAX;
}

GemmLayer::GemmLayer(const KernelRequest& node, ScratchLayout& scratch, const GemmLayer* sibling)
    : input_(sibling != nullptr ? sibling->input_
                                : PaddedInput(node.input(0), geometry_of(node), scratch)),
      config_(gemm::constant_config(node, format_of(node), input_.rows(), node.input(1))),
      scaling_(node, config_.b),
      odd_channels_(node, config_, input_.segment_length(), scaling_.odd_channels()) {
  const uint8_t zero_point = scaling_.input_zero_point();
  if (WinogradConvolution::can_compute(node, config_.b)) {
    tunable_ = bit(Parameter::kWinograd);
    if (WinogradConvolution::is_preferred(node)) {
      winograd_.emplace(node, config_.b, scratch);
      initial_sums_ = winograd_->initial_sums(zero_point, scaling_.integer_biases());
      return;
    }
  }
  packed_ = pack_filter(node, config_);
  initial_sums_ = gemm::initial_sums(config_, packed_, zero_point, scaling_.integer_biases());
  scratch_ =
      scratch.add<std::byte>(static_cast<int64_t>(config_.scratch_bytes), node.threads.size());
  if (sibling == nullptr && config_.microkernel->lhs_origin == 128) input_.prefer_int8();
}

void GemmLayer::add_to_result(const NodeView& sum, ValueId result) {
  scaling_.set_activation(sum.activation());
  addition_ = as_addition(sum);
  if (addition_ && sum.node().inputs[0] != result) std::swap(addition_->first, addition_->second);
}

// Stored profiles have these names, whichever microkernel runs.
const char* GemmLayer::name() const {
  switch (config_.b.type) {
    case GemmType::kInt8: return winograd_ ? "int8_winograd" : "int8_gemm";
    case GemmType::kInt16: return "int16_gemm";
    case GemmType::kDynamicLowBit: return low_bit_kernel_name(config_.b, input_.rows());
    default: return winograd_ ? "dynamic_int8_winograd" : "dynamic_int8_gemm";
  }
}

void GemmLayer::finish_bytes(const gemm::Gemm& gemm, const std::byte* addend, gemm::IndexRange rows,
                             gemm::IndexRange columns) const {
  if (!odd_channels_.empty()) odd_channels_.correct(gemm, rows, columns);
  if (!addition_) return;
  const int64_t joined = columns.size() == gemm.c_stride ? rows.size() : 1;
  for (int64_t row = rows.begin; row < rows.end; row += joined) {
    const int64_t at = row * gemm.c_stride + columns.begin;
    uint8_t* result = static_cast<uint8_t*>(gemm.c) + at;
    lines_->add(*addition_, result, reinterpret_cast<const uint8_t*>(addend) + at,
                joined * columns.size(), result);
  }
}

void GemmLayer::multiply(const KernelCall& call, std::optional<size_t> thread, const gemm::Lhs& a,
                         int64_t rows, std::byte* output, const std::byte* addend) const {
  const gemm::IntegerEpilogue epilogue = scaling_.epilogue(
      initial_sums_.data(), addition_ ? nullptr : reinterpret_cast<const float*>(addend));
  gemm::Gemm operands{.config = config_,
                      .m = rows,
                      .a = a,
                      .b = winograd_         ? winograd_->weights()
                           : config_.packs_b ? packed_.data()
                                             : call.input(1),
                      .c = output,
                      .c_stride = channels(),
                      .integer_epilogue = &epilogue,
                      .scratch = scratch_.in(call, thread.value_or(0))};
  const auto finish = [&](gemm::IndexRange some, gemm::IndexRange columns) {
    finish_bytes(operands, addend, some, columns);
  };
  const gemm::BlockCallback on_block = finish;
  if (addition_ || !odd_channels_.empty()) operands.on_block = &on_block;
  if (winograd_) {
    winograd_->multiply(operands, call);
  } else if (thread) {
    gemm::multiply(operands);
  } else {
    gemm::multiply(operands, call.threads);
  }
}

}  // namespace keel::core::quantized
