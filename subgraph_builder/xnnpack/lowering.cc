#include "subgraph_builder/xnnpack/lowering.h"

#include <limits>
#include <optional>

#include "subgraph_builder/ops/convolution.h"
#include "subgraph_builder/ops/elementwise.h"
#include "subgraph_builder/ops/layout.h"
#include "subgraph_builder/ops/matmul.h"
#include "subgraph_builder/ops/pooling.h"
#include "subgraph_builder/ops/reduction.h"
#include "subgraph_builder/ops/resize.h"
#include "subgraph_builder/xnnpack/internals.h"

namespace keel::core {
namespace {

using Sizes = SmallVector<size_t, XNN_MAX_TENSOR_DIMS>;

Sizes sizes_of(const Shape& shape) { return {shape.begin(), shape.end()}; }

// Packed weights embed the bias, the scales and the input's zero point, but no activation's shape.
LoweredNode with_packed_weights(const NodeView& node, const Value& input, size_t bias) {
  const Digest key = digest_of("xnnpack", node.op(), fingerprint(node.input(1)),
                               node.has_input(bias) ? fingerprint(node.input(bias)) : Digest{},
                               fingerprint(input.like({})), fingerprint(node.output().like({})),
                               node.activation().min, node.activation().max);
  return {.weights_key = key, .packed_inputs = (uint64_t{1} << 1) | (uint64_t{1} << bias)};
}

// The window decides which kernel XNNPACK picks, and so the layout of the weights.
LoweredNode with_window(LoweredNode lowered, const ConvGeometry& g) {
  lowered.weights_key =
      lowered.weights_key.with(g.groups, g.height.stride, g.width.stride, g.height.dilation,
                               g.width.dilation, g.height.is_padded() || g.width.is_padded());
  return lowered;
}

// Padding is always explicit: XNNPACK's own SAME padding underflows when the stride is the larger.
LoweredNode convolution(const NodeView& node, SubgraphWriter& writer) {
  const ConvGeometry g = conv_geometry(node);
  const auto& [h, w] = std::tie(g.height, g.width);
  const Value& input = node.input(0);
  const bool is_depthwise = node.op() == Op::DEPTHWISE_CONV_2D;
  const bool is_hybrid = input.type == DType::kFloat32 && node.input(1).type == DType::kInt8;
  const bool quantizes_input = is_hybrid && g.groups == 1 && !is_depthwise;
  const Shape filter{g.output_channels, h.taps, w.taps, g.input_channels / g.groups};
  const uint32_t input_id =
      quantizes_input ? writer.dynamically_quantized_input(0, input.shape, 3) : writer.input(0);
  const uint32_t filter_id =
      is_hybrid && !quantizes_input ? writer.weights_as_float(filter) : writer.weights(filter);
  check_xnn(xnn_define_convolution_2d(
      writer.handle(), h.pad_before, w.pad_after, h.pad_after, w.pad_before, h.taps, w.taps,
      h.stride, w.stride, h.dilation, w.dilation, g.groups, g.input_channels / g.groups,
      g.output_channels / g.groups, node.activation().min, node.activation().max, input_id,
      filter_id, writer.bias(2, input), writer.output(), 0));
  if (is_depthwise) xnn_internals::mark_last_node_depthwise(writer.handle());
  return with_window(with_packed_weights(node, input, 2), g);
}

LoweredNode transposed_convolution(const NodeView& node, SubgraphWriter& writer) {
  const ConvGeometry g = conv_geometry(node);
  const auto& [h, w] = std::tie(g.height, g.width);
  const auto adjustment = [](const WindowGeometry& axis) {
    return axis.input + axis.pad_before + axis.pad_after - (axis.output - 1) * axis.stride -
           axis.extent();
  };
  const Value& input = node.input(2);
  const Shape& filter = node.input(1).shape;
  const uint32_t filter_id =
      input.type == DType::kFloat32 ? writer.weights_as_float(filter) : writer.weights(filter);
  check_xnn(xnn_define_deconvolution_2d(
      writer.handle(), h.pad_before, w.pad_after, h.pad_after, w.pad_before, adjustment(h),
      adjustment(w), h.taps, w.taps, h.stride, w.stride, 1, 1, 1, g.input_channels,
      g.output_channels, node.activation().min, node.activation().max, writer.input(2), filter_id,
      writer.bias(3, input), writer.output(), 0));
  return with_window(with_packed_weights(node, input, 3), g);
}

LoweredNode fully_connected(const NodeView& node, SubgraphWriter& writer) {
  const Value& input = node.input(0);
  const Shape& weights = node.input(1).shape;
  const Shape rows{input.elements() / weights[1], weights[1]};
  const bool is_hybrid = input.type == DType::kFloat32 && node.input(1).type == DType::kInt8;
  const uint32_t input_id =
      is_hybrid ? writer.dynamically_quantized_input(0, rows, 1) : writer.input(0, rows);
  check_xnn(xnn_define_fully_connected(
      writer.handle(), node.activation().min, node.activation().max, input_id,
      writer.weights(weights), writer.bias(2, input), writer.output({rows[0], weights[0]}), 0));
  return with_packed_weights(node, input, 2);
}

void batch_matmul(const NodeView& node, SubgraphWriter& writer) {
  // XNNPACK wants operands of one rank, and at least one batch dimension.
  const auto widened = [&](Shape shape) {
    while (shape.size() < std::max<size_t>(node.output().rank(), 3)) shape.insert_at(0, 1);
    return shape;
  };
  const bool transposed = node.attributes<BatchMatMulAttributes>().transpose_b;
  check_xnn(xnn_define_batch_matrix_multiply(
      writer.handle(), writer.input(0, widened(node.input(0).shape)),
      writer.input(1, widened(node.input(1).shape)), writer.output(widened(node.output().shape)),
      transposed ? XNN_FLAG_TRANSPOSE_B : 0));
}

void max_pool(const NodeView& node, SubgraphWriter& writer) {
  const PoolGeometry g = pool_geometry(node);
  const auto& [h, w] = std::tie(g.height, g.width);
  const auto [min, max] = node.activation();
  check_xnn(xnn_define_max_pooling_2d(writer.handle(), h.pad_before, w.pad_after, h.pad_after,
                                      w.pad_before, h.taps, w.taps, h.stride, w.stride, 1, 1, min,
                                      max, writer.input(0), writer.output(), 0));
}

void resize_bilinear(const NodeView& node, SubgraphWriter& writer) {
  const auto& resize = node.attributes<ResizeAttributes>();
  uint32_t flags = resize.half_pixel_centers ? 0 : XNN_FLAG_TENSORFLOW_LEGACY_MODE;
  if (resize.align_corners) flags = XNN_FLAG_ALIGN_CORNERS;
  const Shape& output = node.output().shape;
  check_xnn(xnn_define_static_resize_bilinear_2d(writer.handle(), output[1], output[2],
                                                 writer.input(0), writer.output(), flags));
}

void reduction(const NodeView& node, SubgraphWriter& writer) {
  const Sizes axes = sizes_of(reduced_axes(node));
  Shape kept = node.input(0).shape;
  for (const size_t axis : axes) kept[axis] = 1;
  check_xnn(xnn_define_static_reduce(
      writer.handle(), node.op() == Op::MEAN ? xnn_reduce_mean : xnn_reduce_sum, axes.size(),
      axes.data(), writer.input(0), writer.output(kept), XNN_FLAG_KEEP_DIMS));
}

void rearrangement(const NodeView& node, SubgraphWriter& writer) {
  const uint32_t input = writer.input(0);
  const uint32_t output = writer.output();
  if (node.op() == Op::TRANSPOSE) {
    Sizes permutation = sizes_of(transpose_permutation(node));
    if (permutation.empty()) permutation.push_back(0);
    check_xnn(xnn_define_static_transpose(writer.handle(), permutation.size(), permutation.data(),
                                          input, output, 0));
  } else if (node.op() == Op::PAD) {
    const Paddings paddings = paddings_of(node);
    check_xnn(xnn_define_static_constant_pad(writer.handle(), sizes_of(paddings.before).data(),
                                             sizes_of(paddings.after).data(), 0, input, output, 0));
  } else {
    const auto define = node.op() == Op::DEPTH_TO_SPACE ? xnn_define_depth_to_space_2d
                                                        : xnn_define_space_to_depth_2d;
    check_xnn(
        define(writer.handle(), node.attributes<BlockAttributes>().block_size, input, output, 0));
  }
}

std::optional<xnn_binary_operator> binary_operator(Op op) {
  switch (op) {
    case Op::ADD: return xnn_binary_add;
    case Op::SUB: return xnn_binary_subtract;
    case Op::MUL: return xnn_binary_multiply;
    case Op::DIV: return xnn_binary_divide;
    case Op::PRELU: return xnn_binary_prelu;
    case Op::SQUARED_DIFFERENCE: return xnn_binary_squared_difference;
    default: return std::nullopt;
  }
}

std::pair<xnn_unary_operator, xnn_unary_params> unary_operator(const NodeView& node) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  switch (node.op()) {
    case Op::ABS: return {xnn_unary_abs, {}};
    case Op::CEIL: return {xnn_unary_ceiling, {}};
    case Op::DEQUANTIZE: return {xnn_unary_convert, {}};
    case Op::ELU: return {xnn_unary_elu, {.elu = {1}}};
    case Op::FLOOR: return {xnn_unary_floor, {}};
    case Op::LEAKY_RELU:
      return {xnn_unary_leaky_relu, {.leaky_relu = {node.attributes<LeakyReluAttributes>().alpha}}};
    case Op::LOGISTIC: return {xnn_unary_sigmoid, {}};
    case Op::NEG: return {xnn_unary_negate, {}};
    case Op::RELU: return {xnn_unary_clamp, {.clamp = {0, kInfinity}}};
    case Op::RELU6: return {xnn_unary_clamp, {.clamp = {0, 6}}};
    case Op::RELU_0_TO_1: return {xnn_unary_clamp, {.clamp = {0, 1}}};
    case Op::RELU_N1_TO_1: return {xnn_unary_clamp, {.clamp = {-1, 1}}};
    case Op::ROUND: return {xnn_unary_bankers_rounding, {}};
    case Op::SQUARE: return {xnn_unary_square, {}};
    case Op::TANH: return {xnn_unary_tanh, {}};
    default: fail(KEEL_INTERNAL_ERROR, op_name(node.op()), " has a support rule but no lowering");
  }
}

LoweredNode elementwise(const NodeView& node, SubgraphWriter& writer) {
  if (const auto binary = binary_operator(node.op())) {
    const xnn_binary_params bounds{node.activation().min, node.activation().max};
    check_xnn(xnn_define_binary(writer.handle(), *binary, &bounds, writer.input(0), writer.input(1),
                                writer.output(), 0));
    return {.overwritable_inputs = 0b11};
  }
  const auto [unary, parameters] = unary_operator(node);
  const Shape flat{node.output().elements()};
  check_xnn(xnn_define_unary(writer.handle(), unary, &parameters, writer.input(0, flat),
                             writer.output(flat), 0));
  return {.overwritable_inputs = 0b1};
}

}  // namespace

LoweredNode lower_node(const NodeView& node, SubgraphWriter& writer) {
  switch (node.op()) {
    case Op::CONV_2D:
    case Op::DEPTHWISE_CONV_2D: return convolution(node, writer);
    case Op::TRANSPOSE_CONV: return transposed_convolution(node, writer);
    case Op::FULLY_CONNECTED: return fully_connected(node, writer);
    case Op::BATCH_MATMUL: batch_matmul(node, writer); return {};
    case Op::MAX_POOL_2D: max_pool(node, writer); return {};
    case Op::RESIZE_BILINEAR: resize_bilinear(node, writer); return {};
    case Op::MEAN:
    case Op::SUM: reduction(node, writer); return {};
    case Op::PAD:
    case Op::TRANSPOSE:
    case Op::DEPTH_TO_SPACE:
    case Op::SPACE_TO_DEPTH: rearrangement(node, writer); return {};
    case Op::SOFTMAX:
      check_xnn(xnn_define_softmax(writer.handle(), writer.input(0), writer.output(), 0));
      return {.overwritable_inputs = 0b1};
    default: return elementwise(node, writer);
  }
}

}  // namespace keel::core
