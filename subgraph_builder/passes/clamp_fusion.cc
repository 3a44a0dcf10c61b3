#include "subgraph_builder/passes/clamp_fusion.h"

#include <algorithm>
#include <optional>

#include "subgraph_builder/graph/use_def.h"
#include "subgraph_builder/ops/elementwise.h"

namespace keel::core {
namespace {

bool takes_activation(Op op) {
  switch (op) {
    case Op::ADD:
    case Op::SUB:
    case Op::MUL:
    case Op::DIV:
    case Op::CONV_2D:
    case Op::DEPTHWISE_CONV_2D:
    case Op::TRANSPOSE_CONV:
    case Op::FULLY_CONNECTED:
    case Op::AVERAGE_POOL_2D:
    case Op::MAX_POOL_2D: return true;
    default: return false;
  }
}

}  // namespace

void fuse_clamps(Graph& graph, const PassContext& /*context*/) {
  if (std::ranges::none_of(graph.nodes,
                           [](const Node& node) { return clamp_of(node.op).has_value(); })) {
    return;
  }
  const UseDef uses(graph);
  for (Node& node : graph.nodes) {
    if (!takes_activation(node.op)) continue;
    // A clamp that is left on wider integers ignores their scale, and a product's does not.
    const Value& result = graph[node.outputs[0]];
    if (result.is_quantized() && !kQuantizedTypes.contains(result.type)) continue;
    // So does arithmetic on plain integers.
    if (result.is_quantized() && is_elementwise(node.op) && !has_scaled_operands({graph, node}))
      continue;
    for (uint32_t next = uses.sole_consumer(node.outputs[0]); next != UseDef::kNoNode;
         next = uses.sole_consumer(node.outputs[0])) {
      Node& clamp = graph.nodes[next];
      const std::optional<Clamp> bounds = clamp_of(clamp.op);
      // A clamp that also rescales would round twice, and a fused one only once.
      if (!bounds || !same_encoding(graph[node.outputs[0]], graph[clamp.outputs[0]])) break;
      node.activation = {std::clamp(node.activation.min, bounds->min, bounds->max),
                         std::clamp(node.activation.max, bounds->min, bounds->max)};
      node.outputs[0] = clamp.outputs[0];
      absorb(node, clamp);
    }
  }
}

}  // namespace keel::core
