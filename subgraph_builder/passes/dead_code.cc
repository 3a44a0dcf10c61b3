#include "subgraph_builder/passes/dead_code.h"

#include <algorithm>
#include <ranges>
#include <vector>

namespace keel::core {

void remove_dead_nodes(Graph& graph, const PassContext& /*context*/) {
  std::vector<bool> needed(graph.values.size());
  for (const ValueId id : graph.outputs) needed[index_of(id)] = true;
  for (Node& node : graph.nodes | std::views::reverse) {
    if (std::ranges::none_of(node.outputs, [&](ValueId id) { return needed[index_of(id)]; })) {
      node.op = Op::REMOVED;
      continue;
    }
    for (const ValueId id : node.inputs) {
      if (id != ValueId::kNone) needed[index_of(id)] = true;
    }
  }
}

}  // namespace keel::core
