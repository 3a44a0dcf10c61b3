#include "subgraph_builder/xnnpack/layers.h"

#include <algorithm>
#include <tuple>
#include <vector>

#include "base/arithmetic.h"
#include "base/function_ref.h"
#include "subgraph_builder/ops/convolution.h"
#include "subgraph_builder/ops/matmul.h"
#include "subgraph_builder/xnnpack/concatenation.h"
#include "subgraph_builder/xnnpack/filter_writer.h"

namespace keel::core {
namespace {

using Traits = XnnPartition::Traits;

// The widest tile of the f32 matrix kernels.
constexpr int64_t kWidestTile = 32;
// A piece of a layer has whole tiles, and its rows whole cache lines.
constexpr int64_t kChannelUnit = 64;
// Fewer rows read the weights so few times that cutting them does not repay joining the pieces.
constexpr int64_t kFewestRowsToCut = 32;

bool is_hybrid(const Value& input, const NodeView& node) {
  return input.type == DType::kFloat32 && node.input(1).type != DType::kFloat32;
}

// The window decides which kernel XNNPACK picks.
Digest digest_of_window(const ConvGeometry& g) {
  return digest_of(g.groups, g.height.stride, g.width.stride, g.height.dilation, g.width.dilation,
                   g.height.is_padded() || g.width.is_padded());
}

// XNNPACK reads all of a layer's weights for every few rows. So a layer whose weights exceed the
// cache is defined in pieces along its output channels, which are then joined.
void define_in_pieces(const NodeView& node, SubgraphWriter& writer, const FilterWriter& filter,
                      const Shape& output, int64_t most_filter_bytes,
                      FunctionRef<void(ChannelRange, uint32_t)> define) {
  const int64_t channels = filter.channels();
  const int64_t most_units =
      std::max<int64_t>(most_filter_bytes / filter.packed_channel_bytes() / kChannelUnit, 1);
  const int64_t units = channels / kChannelUnit;
  const int64_t count = ceil_div(units, most_units);
  if (most_filter_bytes == 0 || count < 2 || product(output) / channels < kFewestRowsToCut) {
    define({0, channels}, writer.output(output));
    return;
  }
  std::vector<JoinedPart> pieces;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t begin = units * i / count * kChannelUnit;
    const int64_t end = i + 1 == count ? channels : units * (i + 1) / count * kChannelUnit;
    Shape shape = output;
    shape.back() = end - begin;
    pieces.push_back({writer.temporary(node.output(), shape), end - begin});
    define({begin, end - begin}, pieces.back().id);
  }
  define_concatenation(writer, std::move(pieces), node.output(), output, output.size() - 1);
}

// How many neighbouring pixels to compute as the channels of one, to fill the kernel's tile. Their
// windows overlap, and zeros pad each to the width of all, so a NaN or infinity reaches them all.
int64_t pixels_at_once(const NodeView& node, const ConvGeometry& g, int64_t tile_channels) {
  constexpr int64_t kLeastProducts = int64_t{1} << 20;
  const WindowGeometry& w = g.width;
  if (node.op() != Op::CONV_2D || node.input(1).type != DType::kFloat32 || g.groups != 1 ||
      w.dilation != 1 ||
      node.output().elements() < kLeastProducts / inner_size(node.input(1).shape, 0)) {
    return 1;
  }
  int64_t pixels = std::max<int64_t>(tile_channels / g.output_channels, 1);
  while (w.output % pixels != 0) --pixels;
  const bool saves_a_third = 3 * (w.taps + (pixels - 1) * w.stride) <= 2 * pixels * w.taps;
  return saves_a_third ? pixels : 1;
}

// Padding is always explicit: XNNPACK's own SAME padding underflows when the stride is the larger.
Traits convolution(const NodeView& node, SubgraphWriter& writer, ConvGeometry g,
                   const LoweringOptions& options) {
  const int64_t pixels = pixels_at_once(node, g, options.tile_channels);
  const int64_t pixel_stride = g.width.stride;
  g.width.taps += (pixels - 1) * pixel_stride;
  g.width.stride *= pixels;
  g.width.output /= pixels;
  g.output_channels *= pixels;
  const WindowGeometry& h = g.height;
  const WindowGeometry& w = g.width;
  const Shape image{g.batch, h.input, w.input, g.input_channels};
  const bool is_plain = g.groups == 1 && node.op() != Op::DEPTHWISE_CONV_2D;
  const bool quantizes_input = is_hybrid(node.input(0), node) && is_plain;
  const uint32_t input =
      quantizes_input ? writer.dynamically_quantized_input(0, image, 3) : writer.input(0, image);
  FilterWriter filter(
      node, writer,
      {.input_index = 0,
       .bias_index = 2,
       .filter_shape = {g.output_channels, h.taps, w.taps, g.input_channels / g.groups},
       .variant = digest_of_window(g),
       .dequantizes = is_hybrid(node.input(0), node) && !is_plain,
       .pixels = pixels,
       .pixel_stride = pixel_stride});
  define_in_pieces(
      node, writer, filter, {g.batch, h.output, w.output, g.output_channels},
      is_plain ? options.most_filter_bytes : 0, [&](ChannelRange range, uint32_t output) {
        check_xnn(xnn_define_convolution_2d(
            writer.handle(), h.pad_before, w.pad_after, h.pad_after, w.pad_before, h.taps, w.taps,
            h.stride, w.stride, h.dilation, w.dilation, g.groups, g.input_channels / g.groups,
            range.count / g.groups, node.activation().min, node.activation().max, input,
            filter.filter(range), filter.bias(range), output, 0));
      });
  return {.packed_inputs = filter.packed_inputs()};
}

// The weights of each product in the batch have their own scales there.
uint32_t constant_int8_matrices(const NodeView& node, SubgraphWriter& writer, const Shape& shape) {
  const Value& b = node.input(1);
  const bool is_transposed = node.attributes<BatchMatMulAttributes>().transpose_b;
  const size_t axis = shape.size() - (is_transposed ? 2 : 1);
  const Scales& given = b.quantization->scales;
  const std::span<float> scales =
      writer.borrow<float>(outer_size(shape, shape.size() - 2) * shape[axis]);
  for (size_t i = 0; i < scales.size(); ++i) scales[i] = given[i % given.size()];
  return writer.custom_value(shape, [&](size_t rank, const size_t* sizes, uint32_t* id) {
    return xnn_define_channelwise_quantized_tensor_value(writer.handle(), xnn_datatype_qcint8,
                                                         scales.data(), rank, axis, sizes, b.data,
                                                         XNN_INVALID_VALUE_ID, 0, id);
  });
}

}  // namespace

Traits lower_convolution(const NodeView& node, SubgraphWriter& writer,
                         const LoweringOptions& options) {
  return convolution(node, writer, conv_geometry(node), options);
}

Traits lower_fully_connected(const NodeView& node, SubgraphWriter& writer,
                             const LoweringOptions& options) {
  const Shape& weights = node.input(1).shape;
  const int64_t rows = node.input(0).elements() / weights[1];
  // For fewer outputs than a tile it would pick a kernel that loses NaN. A convolution does not.
  if (node.input(1).type == DType::kFloat32 && weights[0] < kWidestTile) {
    constexpr WindowGeometry kPixel{.input = 1, .output = 1, .taps = 1, .stride = 1, .dilation = 1};
    return convolution(node, writer, {rows, kPixel, kPixel, weights[1], weights[0], 1}, {});
  }
  Shape shape = node.input(0).shape;
  if (shape.size() < 2 || shape.back() != weights[1]) shape = {rows, weights[1]};
  const uint32_t input = is_hybrid(node.input(0), node)
                             ? writer.dynamically_quantized_input(0, shape, 1)
                             : writer.input(0, shape);
  shape.back() = weights[0];
  FilterWriter filter(node, writer, {.input_index = 0, .bias_index = 2, .filter_shape = weights});
  define_in_pieces(node, writer, filter, shape, options.most_filter_bytes,
                   [&](ChannelRange range, uint32_t output) {
                     check_xnn(xnn_define_fully_connected(
                         writer.handle(), node.activation().min, node.activation().max, input,
                         filter.filter(range), filter.bias(range), output, 0));
                   });
  return {.packed_inputs = filter.packed_inputs()};
}

Traits lower_transposed_convolution(const NodeView& node, SubgraphWriter& writer) {
  const ConvGeometry g = conv_geometry(node);
  const auto& [h, w] = std::tie(g.height, g.width);
  const auto adjustment = [](const WindowGeometry& axis) {
    return axis.input + axis.pad_before + axis.pad_after - (axis.output - 1) * axis.stride -
           axis.extent();
  };
  FilterWriter filter(node, writer,
                      {.input_index = 2,
                       .bias_index = 3,
                       .filter_shape = node.input(1).shape,
                       .variant = digest_of_window(g),
                       .dequantizes = is_hybrid(node.input(2), node)});
  const ChannelRange all{0, filter.channels()};
  check_xnn(xnn_define_deconvolution_2d(
      writer.handle(), h.pad_before, w.pad_after, h.pad_after, w.pad_before, adjustment(h),
      adjustment(w), h.taps, w.taps, h.stride, w.stride, 1, 1, 1, g.input_channels,
      g.output_channels, node.activation().min, node.activation().max, writer.input(2),
      filter.filter(all), filter.bias(all), writer.output(), 0));
  return {.packed_inputs = filter.packed_inputs()};
}

Traits lower_batch_matmul(const NodeView& node, SubgraphWriter& writer) {
  // XNNPACK wants operands of one rank, and at least one batch dimension.
  const auto widened = [&](Shape shape) {
    while (shape.size() < std::max<size_t>(node.output().rank(), 3)) shape.insert_at(0, 1);
    return shape;
  };
  const Shape a = widened(node.input(0).shape);
  const Shape b = widened(node.input(1).shape);
  const Shape result = widened(node.output().shape);
  const auto define = [&](uint32_t left, uint32_t right, uint32_t output) {
    const bool is_transposed = node.attributes<BatchMatMulAttributes>().transpose_b;
    check_xnn(xnn_define_batch_matrix_multiply(writer.handle(), left, right, output,
                                               is_transposed ? XNN_FLAG_TRANSPOSE_B : 0));
  };
  if (node.input(1).type == DType::kFloat32) {
    define(writer.input(0, a), writer.input(1, b), writer.output(result));
  } else if (node.input(0).type == DType::kFloat32 && node.input(1).is_constant()) {
    define(writer.dynamically_quantized_input(0, a, 1), constant_int8_matrices(node, writer, b),
           writer.output(result));
  } else if (node.output().type == DType::kFloat32) {
    define(writer.dequantized_input(0, a), writer.dequantized_input(1, b), writer.output(result));
  } else {  // It has no product of two int8 operands, and float32 is exact enough for their sums.
    const uint32_t real = writer.temporary(Value{}, result);
    define(writer.dequantized_input(0, a), writer.dequantized_input(1, b), real);
    check_xnn(xnn_define_unary(writer.handle(), xnn_unary_convert, nullptr, real,
                               writer.output(result), 0));
  }
  return {};
}

}  // namespace keel::core
