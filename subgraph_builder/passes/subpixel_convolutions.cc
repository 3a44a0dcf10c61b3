// Along an axis, tap t of input i adds to output i * stride + t - pad_before. So an output whose
// position plus pad_before is q * stride + phase gets tap phase + j * stride of input q - j.
#include "subgraph_builder/passes/subpixel_convolutions.h"

#include <algorithm>
#include <array>
#include <optional>

#include "base/arithmetic.h"
#include "subgraph_builder/ops/convolution.h"
#include "subgraph_builder/ops/convolution_3d.h"
#include "subgraph_builder/passes/filter_rearrangement.h"
#include "subgraph_builder/passes/node_writer.h"

namespace keel::core {
namespace {

constexpr size_t kImage = 2;
constexpr size_t kBias = 3;

// One axis of the transposed convolution, and the same of the plain one.
struct Axis {
  WindowGeometry forward{1, 1, 1, 1, 1, 0, 0};  // Its `input` is the node's output.
  int64_t stride = forward.stride;
  int64_t taps = ceil_div(forward.taps, stride);
  int64_t first = forward.pad_before / stride;  // The least q, and the greatest.
  int64_t last = (forward.input - 1 + forward.pad_before) / stride;

  int64_t outputs() const { return last - first + 1; }
  WindowAxis window() const {
    return {.extra_before = taps - 1 - first, .extra_after = last + 1 - forward.output};
  }
  int64_t phase_of(int64_t tap) const { return tap % stride; }
  int64_t place_of(int64_t tap) const { return taps - 1 - tap / stride; }
  // The products of the plain convolution, over those that the transposed one needs.
  double excess() const {
    return static_cast<double>(outputs()) / static_cast<double>(forward.output) *
           static_cast<double>(taps * stride) / static_cast<double>(forward.taps);
  }
};

using Axes = std::array<Axis, 3>;  // Depth, height and width.

std::optional<Axes> axes_of(const NodeView& node) {
  Axes axes{};
  if (node.op() == Op::TRANSPOSE_CONV) {
    const ConvGeometry g = conv_geometry(node);
    axes = {Axis{}, Axis{g.height}, Axis{g.width}};
  } else {
    const auto [depth, height, width] = conv_3d_windows(node);
    axes = {Axis{depth}, Axis{height}, Axis{width}};
  }
  const Shape& image = node.input(kImage).shape;
  for (size_t back = 1; back + 1 < image.size(); ++back) {
    const Axis& axis = axes[axes.size() - back];
    if (axis.forward.dilation != 1 || axis.forward.taps < axis.stride ||
        axis.forward.output != image[image.size() - 1 - back] || axis.window().extra_before < 0 ||
        axis.window().extra_after < 0) {
      return std::nullopt;
    }
  }
  return axes;
}

bool gains(const NodeView& node, const Axes& axes) {
  // XNNPACK's transposed convolutions reach about half the speed of plain ones. For dynamic-range
  // and 16x8 layers there is only a slower way.
  constexpr double kMostExcess = 1.6;
  constexpr double kMostExcessWithoutRival = 3;
  const double excess = axes[0].excess() * axes[1].excess() * axes[2].excess();
  const DType image = node.input(kImage).type;
  const DType filter = node.input(1).type;
  if (filter != DType::kFloat32) {
    return node.op() == Op::TRANSPOSE_CONV &&
           excess <= (element_bytes(image) == 1 ? kMostExcess : kMostExcessWithoutRival);
  }
  // Taps that are made up would turn an infinite input into NaN.
  const auto has_whole_taps = [](const Axis& axis) { return axis.forward.taps % axis.stride == 0; };
  // The float engine writes the pixels of windows that do not overlap straight into their places.
  const bool overlaps = axes[1].taps > 1 || axes[2].taps > 1;
  return image == DType::kFloat32 && std::ranges::all_of(axes, has_whole_taps) &&
         excess <= kMostExcess && (overlaps || node.op() == Op::CONV_3D_TRANSPOSE);
}

Value plain_filter(const NodeView& node, const Axes& axes, WeightCache& cache) {
  const Axis& d = axes[0];
  const Axis& h = axes[1];
  const Axis& w = axes[2];
  const bool is_volume = node.op() == Op::CONV_3D_TRANSPOSE;
  const int64_t inputs = node.input(kImage).shape.back();
  const int64_t outputs = node.output().shape.back();
  const int64_t columns = d.stride * h.stride * w.stride * outputs;
  const int64_t taps = d.forward.taps * h.forward.taps * w.forward.taps;
  const auto arrange = [&](CopyWeights copy) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t x = tap % w.forward.taps;
      const int64_t y = tap / w.forward.taps % h.forward.taps;
      const int64_t z = tap / w.forward.taps / h.forward.taps;
      const int64_t phase = (d.phase_of(z) * h.stride + h.phase_of(y)) * w.stride + w.phase_of(x);
      const int64_t place = (d.place_of(z) * h.taps + h.place_of(y)) * w.taps + w.place_of(x);
      for (int64_t c = 0; c < outputs; ++c) {
        const int64_t column = phase * outputs + c;
        if (is_volume) {
          copy({(tap * outputs + c) * inputs, place * inputs * columns + column, inputs, 1,
                columns});
        } else {
          copy({(c * taps + tap) * inputs, (column * h.taps * w.taps + place) * inputs, inputs});
        }
      }
    }
  };
  Value filter =
      rearranged(node.input(1),
                 is_volume ? Shape{d.taps, h.taps, w.taps, inputs, columns}
                           : Shape{columns, h.taps, w.taps, inputs},
                 digest_of("subpixel filter", d.stride, h.stride, w.stride), cache, arrange);
  repeat_scales(filter, columns / outputs);
  return filter;
}

Value repeated_bias(const Value& bias, int64_t times, WeightCache& cache) {
  const int64_t count = bias.elements();
  Value result =
      rearranged(bias, {times * count}, digest_of("subpixel bias"), cache, [&](CopyWeights copy) {
        for (int64_t i = 0; i < times; ++i) copy({0, i * count, count});
      });
  repeat_scales(result, times);
  return result;
}

void spell(Graph& graph, const Node& node, const Axes& axes, WeightCache& cache,
           NodeWriter& writer) {
  const NodeView view(graph, node);
  const auto& [d, h, w] = axes;
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): adding a value moves the others.
  const Value output = view.output();
  const int64_t batch = output.shape[0];
  const int64_t channels = output.shape.back();
  const int64_t phases = d.stride * h.stride * w.stride;
  Node plain{.activation = node.activation,
             .inputs = {node.inputs[kImage], graph.add(plain_filter(view, axes, cache))}};
  if (view.has_input(kBias)) {
    plain.inputs.push_back(graph.add(repeated_bias(view.input(kBias), phases, cache)));
  }
  Shape shape{batch, d.outputs(), h.outputs(), w.outputs(), phases * channels};
  if (node.op == Op::TRANSPOSE_CONV) {
    plain.op = Op::CONV_2D;
    plain.attributes = ConvAttributes{Padding::kValid, h.window(), w.window()};
    shape.erase_at(1);
  } else {
    plain.op = Op::CONV_3D;
    plain.attributes = Conv3dAttributes{Padding::kValid, {d.window(), h.window(), w.window()}};
  }
  ValueId id = writer.add(std::move(plain), output.like(shape));
  id = writer.reshape(
      id, {batch * d.outputs(), h.outputs(), w.outputs(), d.stride, h.stride, w.stride * channels});
  id = writer.transpose(id, {0, 3, 1, 4, 2, 5});

  Shape whole{batch};
  Box kept{{0}, {batch}, Shape(5, 1)};
  for (const Axis& axis : axes) {
    whole.push_back(axis.outputs() * axis.stride);
    kept.begin.push_back(axis.forward.pad_before % axis.stride);
    kept.size.push_back(axis.forward.input);
  }
  whole.push_back(channels);
  kept.begin.push_back(0);
  kept.size.push_back(channels);
  writer.reshape(writer.slice(writer.reshape(id, whole), kept), output.shape);
}

bool is_transposed(const Node& node) {
  return node.op == Op::TRANSPOSE_CONV || node.op == Op::CONV_3D_TRANSPOSE;
}

bool has_plain_operands(const NodeView& node) {
  constexpr TypeSet kTypes = kQuantizedTypes | TypeSet{DType::kFloat32};
  if (has_empty_input(node) || node.output().elements() == 0 || !can_rearrange(node.input(1)) ||
      !kTypes.contains(node.input(kImage).type) || node.output().type != node.input(kImage).type) {
    return false;
  }
  return !node.has_input(kBias) ||
         (node.input(kBias).is_constant() && node.input(kBias).rank() == 1 &&
          element_bytes(node.input(kBias).type) >= 4);
}

}  // namespace

void make_subpixel_convolutions(Graph& graph, const PassContext& context) {
  if (std::ranges::none_of(graph.nodes, is_transposed)) return;
  respell_nodes(graph, [&](const Node& node, NodeWriter& writer) {
    const NodeView view(graph, node);
    if (!is_transposed(node) || !has_plain_operands(view)) return;
    const std::optional<Axes> axes = axes_of(view);
    if (axes && gains(view, *axes)) spell(graph, node, *axes, context.weights, writer);
  });
}

}  // namespace keel::core
