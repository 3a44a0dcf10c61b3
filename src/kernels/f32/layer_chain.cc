#include "src/kernels/f32/layer_chain.h"

#include <algorithm>
#include <utility>

#include "subgraph_builder/ops/matmul.h"
#include "subgraph_builder/ops/pooling.h"
#include "subgraph_builder/ops/reduction.h"
#include "subgraph_builder/ops/slicing.h"

namespace keel::core {
namespace {

WindowGeometry unit_window(int64_t input, int64_t output) { return {input, output, 1, 1, 1, 0, 0}; }

bool is_unit_window(const WindowGeometry& axis) {
  return axis.taps == 1 && axis.input == axis.output && !axis.is_padded() &&
         (axis.stride == 1 || axis.input == 1);
}

size_t image_input(const NodeView& node) { return node.op() == Op::TRANSPOSE_CONV ? 2 : 0; }

bool is_filled_float(const Value& value) {
  return value.type == DType::kFloat32 && value.elements() > 0;
}

// Convolutions copy their input into a frame of zeros, which must not dwarf the image.
bool has_modest_padding(const ConvGeometry& g) {
  constexpr double kAlwaysModest = 1 << 12;
  const auto padded = [](const WindowGeometry& axis) {
    return static_cast<double>(axis.input) + static_cast<double>(axis.pad_before) +
           static_cast<double>(axis.pad_after);
  };
  return padded(g.height) * padded(g.width) <=
         kAlwaysModest + 4 * static_cast<double>(g.height.input * g.width.input);
}

// The filter is input 1 of every operator that has one.
std::optional<Layer> with_weights(const NodeView& node, Layer layer, size_t bias) {
  if (!is_filled_float(node.input(1)) || !node.input(1).is_constant()) return std::nullopt;
  layer.filter = 1;
  if (node.has_input(bias)) {
    if (!is_filled_float(node.input(bias))) return std::nullopt;
    layer.bias = bias;
  }
  return layer;
}

std::optional<Layer> convolution(const NodeView& node, LayerKind kind, ConvGeometry g) {
  constexpr int64_t kNarrowestGroup = 4;  // With fewer outputs, lanes would idle.
  const bool fits_groups = kind == LayerKind::kDepthwise
                               ? g.input_channels == g.output_channels
                               : g.groups == 1 || g.output_channels / g.groups >= kNarrowestGroup;
  if (!fits_groups || !has_modest_padding(g)) return std::nullopt;
  // Kernels run along rows, and a single column lies in memory just as a single row does.
  if (g.width.input == 1 && is_unit_window(g.width)) std::swap(g.height, g.width);
  // A step that is never taken may be so large that offsets would overflow.
  for (WindowGeometry* axis : {&g.height, &g.width}) {
    if (axis->output == 1) axis->stride = 1;
    if (axis->taps == 1) axis->dilation = 1;
  }
  return with_weights(node, {kind, g}, 2);
}

// `g` describes the forward convolution.
std::optional<Layer> up_convolution(const NodeView& node, ConvGeometry g) {
  const Shape& image = node.input(image_input(node)).shape;
  if (image[1] != g.height.output || image[2] != g.width.output) return std::nullopt;
  for (WindowGeometry* axis : {&g.height, &g.width}) {
    if (axis->taps != axis->stride || axis->input != axis->output * axis->taps) return std::nullopt;
    std::swap(axis->input, axis->output);
  }
  return with_weights(node, {LayerKind::kUpConvolution, g}, 3);
}

std::optional<Layer> fully_connected(const NodeView& node) {
  if (node.attributes<FullyConnectedAttributes>().shuffled_weights) return std::nullopt;
  const Shape& weights = node.input(1).shape;
  const int64_t rows = node.output().elements() / weights[0];
  return convolution(node, LayerKind::kConvolution,
                     {1, unit_window(1, 1), unit_window(rows, rows), weights[1], weights[0], 1});
}

Layer pool(LayerKind kind, const PoolGeometry& g) {
  return {kind, {g.batch, g.height, g.width, g.channels, g.channels, g.channels}};
}

std::optional<Layer> spatial_mean(const NodeView& node) {
  constexpr int64_t kFewestChannels = 8;  // With fewer, lanes would idle.
  const Shape& in = node.input(0).shape;
  if (in.size() != 4 || in[3] < kFewestChannels || !node.input(1).is_constant() ||
      reduced_axes(node) != Shape{1, 2}) {
    return std::nullopt;
  }
  const auto whole = [](int64_t size) { return WindowGeometry{size, 1, size, 1, 1, 0, 0}; };
  return pool(LayerKind::kAveragePool, {in[0], whole(in[1]), whole(in[2]), in[3]});
}

std::optional<Layer> resize(const NodeView& node) {
  const Shape& in = node.input(0).shape;
  const Shape& out = node.output().shape;
  if (std::max(out[1], out[2]) > kLongestTable) return std::nullopt;
  return Layer{LayerKind::kResize,
               {in[0], unit_window(in[1], out[1]), unit_window(in[2], out[2]), in[3], in[3], in[3]},
               node.attributes<ResizeAttributes>()};
}

std::optional<Layer> without_steps(const NodeView& node) {
  switch (node.op()) {
    case Op::CONV_2D: return convolution(node, LayerKind::kConvolution, conv_geometry(node));
    case Op::DEPTHWISE_CONV_2D:
      return convolution(node, LayerKind::kDepthwise, conv_geometry(node));
    case Op::TRANSPOSE_CONV: return up_convolution(node, conv_geometry(node));
    case Op::FULLY_CONNECTED: return fully_connected(node);
    case Op::MAX_POOL_2D: return pool(LayerKind::kMaxPool, pool_geometry(node));
    case Op::AVERAGE_POOL_2D: return pool(LayerKind::kAveragePool, pool_geometry(node));
    case Op::MEAN: return spatial_mean(node);
    case Op::RESIZE_BILINEAR: return resize(node);
    default: return std::nullopt;
  }
}

}  // namespace

bool Layer::is_pointwise() const {
  return kind == LayerKind::kConvolution && geometry.groups == 1 &&
         is_unit_window(geometry.height) && is_unit_window(geometry.width);
}

int64_t Layer::depth() const {
  if (kind == LayerKind::kUpConvolution) return geometry.input_channels;
  const auto taps = [&](const WindowGeometry& axis) {
    return filter == kNoInput ? std::min(axis.taps, axis.input) : axis.taps;
  };
  return taps(geometry.height) * taps(geometry.width) *
         (kind == LayerKind::kConvolution ? geometry.input_channels / geometry.groups : 1);
}

int64_t Layer::weights() const {
  if (filter == kNoInput) return 0;
  if (kind != LayerKind::kUpConvolution) return depth() * geometry.output_channels;
  return geometry.height.taps * geometry.width.taps * geometry.output_channels * depth();
}

std::optional<Layer> as_layer(const NodeView& node) {
  const size_t image = image_input(node);
  if (!node.has_input(image) || node.output_count() != 1 || !is_filled_float(node.input(image)) ||
      !is_filled_float(node.output())) {
    return std::nullopt;
  }
  std::optional<Layer> layer = without_steps(node);
  if (!layer || layer->geometry.output_channels > kLongestTable) return std::nullopt;
  layer->image = image;
  if (!node.activation().is_identity()) {
    layer->steps.push_back({StepKind::kClamp, node.activation()});
  }
  return layer;
}

std::optional<Layer> as_join(const NodeView& node) {
  constexpr int64_t kFewestChannels = 8;  // Shorter copies have faster kernels of their own.
  if (node.op() != Op::CONCATENATION || !is_filled_float(node.output()) ||
      node.output().rank() != 4 || !node.activation().is_identity() ||
      normalize_axis(node.attributes<JoinAttributes>().axis, 4) != 3) {
    return std::nullopt;
  }
  const Shape& out = node.output().shape;
  Layer layer{
      LayerKind::kJoin,
      {out[0], unit_window(out[1], out[1]), unit_window(out[2], out[2]), out[3], out[3], 1}};
  for (size_t i = 0; i < node.input_count(); ++i) {
    if (node.input(i).shape[3] < kFewestChannels) return std::nullopt;
    layer.parts.push_back({i, node.input(i).shape[3]});
  }
  return layer;
}

}  // namespace keel::core
