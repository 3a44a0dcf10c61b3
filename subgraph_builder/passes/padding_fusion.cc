#include "subgraph_builder/passes/padding_fusion.h"

#include <algorithm>
#include <optional>

#include "subgraph_builder/graph/use_def.h"
#include "subgraph_builder/ops/convolution.h"
#include "subgraph_builder/ops/layout.h"
#include "subgraph_builder/ops/view.h"
#include "subgraph_builder/passes/sequence_images.h"

namespace keel::core {
namespace {

// Pools are left alone: they leave their own padding out, but would count a PAD's zeros.
bool is_input_of_convolution(const Node& node, ValueId id) {
  return (node.op == Op::CONV_2D || node.op == Op::DEPTHWISE_CONV_2D) && node.inputs[0] == id &&
         std::ranges::count(node.inputs, id) == 1;
}

void widen(WindowAxis& axis, const Paddings& paddings, size_t dimension) {
  axis.extra_before += paddings.before[dimension];
  axis.extra_after += paddings.after[dimension];
}

// A one-dimensional convolution reads its PAD through a view.
void fuse_into_sequence(Graph& graph, const UseDef& uses, Node& pad) {
  const uint32_t next = uses.sole_consumer(pad.outputs[0]);
  if (next == UseDef::kNoNode || graph.nodes[next].op != Op::VIEW) return;
  Node& view = graph.nodes[next];
  const ValueId image = view.outputs[0];
  const uint32_t reader = uses.sole_consumer(image);
  const Value& input = graph[pad.inputs[0]];
  const Value& padded = graph[pad.outputs[0]];
  const std::optional<size_t> axis = sequence_axis(padded, graph[image]);
  if (!axis || reader == UseDef::kNoNode || !is_input_of_convolution(graph.nodes[reader], image) ||
      input.elements() == 0 || !same_encoding(input, padded) || input.shape[0] != padded.shape[0] ||
      input.shape[2] != padded.shape[2]) {
    return;
  }
  Node& conv = graph.nodes[reader];
  ConvAttributes attributes = conv.attributes.get<ConvAttributes>();
  widen(*axis == 1 ? attributes.height : attributes.width, paddings_of({graph, pad}), 1);
  conv.attributes = attributes;
  conv.inputs[0] = graph.add(as_image(input, *axis));
  view = make_view(pad.inputs[0], conv.inputs[0]);
  absorb(conv, pad);
}

}  // namespace

void fuse_padding(Graph& graph, const PassContext& /*context*/) {
  if (std::ranges::none_of(graph.nodes, [](const Node& node) { return node.op == Op::PAD; }))
    return;
  const UseDef uses(graph);
  for (Node& pad : graph.nodes) {
    if (pad.op != Op::PAD) continue;
    const NodeView view(graph, pad);
    if (view.input(0).rank() == 3) {
      fuse_into_sequence(graph, uses, pad);
      continue;
    }
    const ValueId padded = pad.outputs[0];
    const auto readers = uses.consumers(padded);
    if (view.input(0).rank() != 4 || view.input(0).elements() == 0 || uses.is_output(padded) ||
        readers.empty() || !same_encoding(view.input(0), view.output()) ||
        !std::ranges::all_of(
            readers, [&](uint32_t n) { return is_input_of_convolution(graph.nodes[n], padded); })) {
      continue;
    }
    const Shape& before = view.input(0).shape;
    if (before[0] != view.output().shape[0] || before[3] != view.output().shape[3]) continue;
    const Paddings paddings = paddings_of(view);
    for (const uint32_t n : readers) {
      Node& conv = graph.nodes[n];
      ConvAttributes attributes = conv.attributes.get<ConvAttributes>();
      widen(attributes.height, paddings, 1);
      widen(attributes.width, paddings, 2);
      conv.attributes = attributes;
      conv.inputs[0] = pad.inputs[0];
      conv.origins.extend(pad.origins);
    }
    pad.op = Op::REMOVED;
  }
}

}  // namespace keel::core
