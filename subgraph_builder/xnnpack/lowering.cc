#include "subgraph_builder/xnnpack/lowering.h"

#include <limits>
#include <optional>
#include <vector>

#include "base/platform/target.h"
#include "subgraph_builder/ops/elementwise.h"
#include "subgraph_builder/ops/layout.h"
#include "subgraph_builder/ops/pooling.h"
#include "subgraph_builder/ops/reduction.h"
#include "subgraph_builder/ops/resize.h"
#include "subgraph_builder/ops/slicing.h"
#include "subgraph_builder/xnnpack/concatenation.h"
#include "subgraph_builder/xnnpack/layers.h"

namespace keel::core {
namespace {

using Traits = XnnPartition::Traits;

XnnSizes sizes_of(const Shape& shape) { return {shape.begin(), shape.end()}; }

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
  const XnnSizes axes =
      node.op() == Op::AVERAGE_POOL_2D ? XnnSizes{1, 2} : sizes_of(reduced_axes(node));
  Shape kept = node.input(0).shape;
  for (const size_t axis : axes) kept[axis] = 1;
  check_xnn(xnn_define_static_reduce(
      writer.handle(), node.op() == Op::SUM ? xnn_reduce_sum : xnn_reduce_mean, axes.size(),
      axes.data(), writer.input(0), writer.output(kept), XNN_FLAG_KEEP_DIMS));
}

void concatenation(const NodeView& node, SubgraphWriter& writer) {
  const Value& output = node.output();
  const size_t axis = normalize_axis(node.attributes<JoinAttributes>().axis, output.rank());
  std::vector<JoinedPart> parts;
  parts.reserve(node.input_count());
  for (size_t i = 0; i < node.input_count(); ++i)
    parts.push_back({writer.input(i), node.input(i).shape[axis]});
  define_concatenation(writer, std::move(parts), output, output.shape, axis);
}

void rearrangement(const NodeView& node, SubgraphWriter& writer) {
  const uint32_t input = writer.input(0);
  const uint32_t output = writer.output();
  if (node.op() == Op::TRANSPOSE) {
    XnnSizes permutation = sizes_of(transpose_permutation(node));
    if (permutation.empty()) permutation.push_back(0);
    check_xnn(xnn_define_static_transpose(writer.handle(), permutation.size(), permutation.data(),
                                          input, output, 0));
  } else if (node.op() == Op::PAD) {
    const Paddings paddings = paddings_of(node);
    // Later revisions have a form that takes the rank, and keep this one.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    check_xnn(xnn_define_static_constant_pad(writer.handle(), sizes_of(paddings.before).data(),
                                             sizes_of(paddings.after).data(), 0, input, output, 0));
#pragma GCC diagnostic pop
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
    case Op::HARD_SWISH: return {xnn_unary_hardswish, {}};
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

// XNNPACK would fuse a clamp into the node before it, and write the bounds over that node's
// padding. A reshape between them, which it does in place, keeps them apart.
uint32_t unfusable_input(const NodeView& node, SubgraphWriter& writer) {
  if (!writer.is_produced_inside(0)) return writer.input(0);
  const Value& input = node.input(0);
  const XnnSizes sizes = xnn_sizes(input.shape);
  const uint32_t apart = writer.temporary(input, input.shape);
  check_xnn(xnn_define_static_reshape(writer.handle(), sizes.size(), sizes.data(), writer.input(0),
                                      apart, 0));
  return apart;
}

// Its AVX-512 kernel makes NaN of numbers beyond 1e26, which masks often hold.
uint32_t sigmoid_input(const NodeView& node, SubgraphWriter& writer) {
  const Value& input = node.input(0);
  if (input.type != DType::kFloat32 || !host_target().has(Feature::kAvx512)) return writer.input(0);
  const xnn_unary_params bounds{.clamp = {-128, 128}};
  const uint32_t apart = unfusable_input(node, writer);
  const uint32_t bounded = writer.temporary(input, input.shape);
  check_xnn(xnn_define_unary(writer.handle(), xnn_unary_clamp, &bounds, apart, bounded, 0));
  return bounded;
}

// XNNPACK makes a call for each row along which an operand is broadcast. A constant with a number
// for each channel is therefore repeated along the next axis, as long as that fits the L1 cache.
uint32_t binary_operand(const NodeView& node, size_t index, SubgraphWriter& writer,
                        const LoweringOptions& options) {
  constexpr size_t kLongestShortRow = 512;
  constexpr size_t kMostBytes = size_t{16} << 10;
  constexpr int64_t kFewestRows = 64;
  const Value& operand = node.input(index);
  const Shape& shape = node.output().shape;
  const bool is_short_row = operand.is_constant() && operand.elements() > 1 &&
                            operand.elements() == operand.shape.back() &&
                            operand.bytes() <= kLongestShortRow &&
                            node.output().elements() >= kFewestRows * operand.elements();
  if (!options.lengthens_rows || !is_short_row || node.input(1 - index).shape != shape)
    return writer.input(index);
  const int64_t count = shape[shape.size() - 2];
  return count * operand.bytes() <= kMostBytes ? writer.repeated_input(index, count)
                                               : writer.input(index);
}

Traits elementwise(const NodeView& node, SubgraphWriter& writer, const LoweringOptions& options) {
  if (const auto binary = binary_operator(node.op())) {
    const xnn_binary_params bounds{node.activation().min, node.activation().max};
    const uint32_t a = binary_operand(node, 0, writer, options);
    const uint32_t b = binary_operand(node, 1, writer, options);
    check_xnn(xnn_define_binary(writer.handle(), *binary, &bounds, a, b, writer.output(), 0));
    return {.overwritable_inputs = 0b11};
  }
  const auto [unary, parameters] = unary_operator(node);
  const uint32_t input = unary == xnn_unary_clamp     ? unfusable_input(node, writer)
                         : unary == xnn_unary_sigmoid ? sigmoid_input(node, writer)
                                                      : writer.input(0);
  check_xnn(xnn_define_unary(writer.handle(), unary, &parameters, input, writer.output(), 0));
  return {.overwritable_inputs = 0b1};
}

}  // namespace

Traits lower_node(const NodeView& node, SubgraphWriter& writer, const LoweringOptions& options) {
  switch (node.op()) {
    case Op::CONV_2D:
    case Op::DEPTHWISE_CONV_2D: return lower_convolution(node, writer, options);
    case Op::TRANSPOSE_CONV: return lower_transposed_convolution(node, writer);
    case Op::FULLY_CONNECTED: return lower_fully_connected(node, writer, options);
    case Op::BATCH_MATMUL: return lower_batch_matmul(node, writer);
    case Op::MAX_POOL_2D: max_pool(node, writer); return {};
    case Op::RESIZE_BILINEAR: resize_bilinear(node, writer); return {};
    case Op::CONCATENATION: concatenation(node, writer); return {};
    case Op::AVERAGE_POOL_2D:
    case Op::MEAN:
    case Op::SUM: reduction(node, writer); return {};
    case Op::PAD:
    case Op::TRANSPOSE:
    case Op::DEPTH_TO_SPACE:
    case Op::SPACE_TO_DEPTH: rearrangement(node, writer); return {};
    case Op::SOFTMAX:
      check_xnn(xnn_define_softmax(writer.handle(), writer.input(0), writer.output(), 0));
      return {.overwritable_inputs = 0b1};
    default: return elementwise(node, writer, options);
  }
}

}  // namespace keel::core
