#include "subgraph_builder/passes/dilation_fusion.h"

#include <algorithm>
#include <optional>

#include "subgraph_builder/graph/use_def.h"
#include "subgraph_builder/ops/convolution.h"
#include "subgraph_builder/ops/layout.h"

namespace keel::core {
namespace {

bool only_moves_an_image(const NodeView& node) {
  return node.input(0).rank() == 4 && node.input(1).elements() == 2 &&
         node.input(0).elements() != 0 && node.output().elements() != 0 &&
         same_encoding(node.input(0), node.output());
}

// What is cropped afterwards need not be padded first.
std::optional<ConvAttributes> dilated(const NodeView& split, const NodeView& conv,
                                      const NodeView& join) {
  if (!only_moves_an_image(split) || !only_moves_an_image(join) ||
      conv.attributes<ConvAttributes>() != ConvAttributes{}) {
    return std::nullopt;
  }
  const SpatialBlocks padded = spatial_blocks(split);
  const SpatialBlocks cropped = spatial_blocks(join);
  ConvAttributes attributes;
  for (const size_t i : {0, 1}) {
    WindowAxis& axis = i == 0 ? attributes.height : attributes.width;
    axis = {.dilation = padded.size[i],
            .extra_before = padded.margins.before[i] - cropped.margins.before[i],
            .extra_after = padded.margins.after[i] - cropped.margins.after[i]};
    if (padded.size[i] != cropped.size[i] || axis.extra_before < 0 || axis.extra_after < 0) {
      return std::nullopt;
    }
  }
  return attributes;
}

}  // namespace

void fuse_dilation(Graph& graph, const PassContext& /*context*/) {
  if (std::ranges::count(graph.nodes, Op::SPACE_TO_BATCH_ND, &Node::op) == 0) return;
  const UseDef uses(graph);
  const auto only_reader = [&](const Node& node) -> Node* {
    const uint32_t reader = uses.sole_consumer(node.outputs[0]);
    if (reader == UseDef::kNoNode || graph.nodes[reader].inputs[0] != node.outputs[0])
      return nullptr;
    return &graph.nodes[reader];
  };
  for (Node& split : graph.nodes) {
    Node* conv = split.op == Op::SPACE_TO_BATCH_ND ? only_reader(split) : nullptr;
    if (conv == nullptr || (conv->op != Op::CONV_2D && conv->op != Op::DEPTHWISE_CONV_2D)) continue;
    Node* join = only_reader(*conv);
    if (join == nullptr || join->op != Op::BATCH_TO_SPACE_ND) continue;
    const auto attributes = dilated({graph, split}, {graph, *conv}, {graph, *join});
    if (!attributes) continue;
    conv->attributes = *attributes;
    conv->inputs[0] = split.inputs[0];
    conv->outputs[0] = join->outputs[0];
    absorb(*conv, split);
    absorb(*conv, *join);
  }
}

}  // namespace keel::core
