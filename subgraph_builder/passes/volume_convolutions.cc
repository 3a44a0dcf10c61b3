#include "subgraph_builder/passes/volume_convolutions.h"

#include <algorithm>
#include <vector>

#include "subgraph_builder/ops/convolution.h"
#include "subgraph_builder/ops/convolution_3d.h"
#include "subgraph_builder/passes/filter_rearrangement.h"
#include "subgraph_builder/passes/node_writer.h"

namespace keel::core {
namespace {

// The input is copied once for each frame of the window.
constexpr int64_t kMostFrames = 16;

bool is_unit(const WindowGeometry& axis) {
  return axis.taps == 1 && axis.stride == 1 && !axis.is_padded();
}

bool can_flatten(const NodeView& node) {
  if (node.op() != Op::CONV_3D || has_empty_input(node) || node.output().elements() == 0 ||
      node.input(0).type != DType::kFloat32 || node.input(1).type != DType::kFloat32 ||
      node.output().type != DType::kFloat32 || !node.input(1).is_constant()) {
    return false;
  }
  const WindowGeometry depth = conv_3d_windows(node)[0];
  return depth.taps <= kMostFrames && depth.extent() <= 2 * depth.input + kMostFrames;
}

// From [depth, height, width, in, out] to [out, height, width, depth * in].
Value flat_filter(const Value& filter, WeightCache& cache) {
  const int64_t frames = filter.shape[0];
  const int64_t taps = filter.shape[1] * filter.shape[2];
  const int64_t inputs = filter.shape[3];
  const int64_t outputs = filter.shape[4];
  const auto arrange = [&](CopyWeights copy) {
    for (int64_t frame = 0; frame < frames; ++frame) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        for (int64_t c = 0; c < outputs; ++c) {
          copy({(frame * taps + tap) * inputs * outputs + c,
                ((c * taps + tap) * frames + frame) * inputs, inputs, outputs});
        }
      }
    }
  };
  return rearranged(filter, {outputs, filter.shape[1], filter.shape[2], frames * inputs},
                    digest_of("flat volume filter"), cache, arrange);
}

ValueId stack_frames(ValueId volume, const Shape& shape, const WindowGeometry& depth,
                     NodeWriter& writer) {
  volume = writer.pad(volume, {{0, depth.pad_before, 0, 0, 0}, {0, depth.pad_after, 0, 0, 0}});
  Box box{Shape(5, 0), shape, {1, depth.output > 1 ? depth.stride : 1, 1, 1, 1}};
  box.size[1] = depth.output;
  std::vector<ValueId> frames;
  for (int64_t tap = 0; tap < depth.taps; ++tap) {
    box.begin[1] = tap * depth.dilation;
    frames.push_back(writer.slice(volume, box));
  }
  return writer.reshape(writer.concatenate(frames, 4),
                        {shape[0] * depth.output, shape[2], shape[3], depth.taps * shape[4]});
}

void flatten(Graph& graph, const Node& node, WeightCache& cache, NodeWriter& writer) {
  const NodeView view(graph, node);
  const auto& [padding, axes] = node.attributes.get<Conv3dAttributes>();
  const auto [depth, height, width] = conv_3d_windows(view);
  const Shape in = view.input(0).shape;
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): adding a value moves the others.
  const Value output = view.output();
  const Shape& out = output.shape;
  Value filter = flat_filter(view.input(1), cache);
  Node flat{.op = Op::CONV_2D, .activation = node.activation, .inputs = node.inputs};
  Shape result;
  if (is_unit(height) && is_unit(width)) {
    // The window runs along the depth alone, so each frame can be a row of one image.
    filter.shape = {out[4], depth.taps, 1, in[4]};
    flat.inputs[0] = writer.reshape(node.inputs[0], {in[0], in[1], in[2] * in[3], in[4]});
    flat.attributes = ConvAttributes{padding, axes[0], {}};
    result = {out[0], out[1], out[2] * out[3], out[4]};
  } else {
    flat.inputs[0] = stack_frames(node.inputs[0], in, depth, writer);
    flat.attributes = ConvAttributes{padding, axes[1], axes[2]};
    result = {out[0] * out[1], out[2], out[3], out[4]};
  }
  flat.inputs[1] = graph.add(std::move(filter));
  writer.reshape(writer.add(std::move(flat), output.like(result)), out);
}

}  // namespace

void flatten_volume_convolutions(Graph& graph, const PassContext& context) {
  if (std::ranges::count(graph.nodes, Op::CONV_3D, &Node::op) == 0) return;
  respell_nodes(graph, [&](const Node& node, NodeWriter& writer) {
    if (can_flatten({graph, node})) flatten(graph, node, context.weights, writer);
  });
}

}  // namespace keel::core
