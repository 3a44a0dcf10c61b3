#include "subgraph_builder/graph/use_def.h"

#include <numeric>

namespace keel::core {

UseDef::UseDef(const Graph& graph)
    : producers_(graph.values.size(), kNoNode),
      starts_(graph.values.size() + 2),
      is_output_(graph.values.size()) {
  const auto for_each_read = [&](auto visit) {
    for (uint32_t n = 0; n < graph.nodes.size(); ++n) {
      if (graph.nodes[n].op == Op::REMOVED) continue;
      for (const ValueId id : graph.nodes[n].inputs) {
        if (id != ValueId::kNone) visit(index_of(id), n);
      }
    }
  };
  // A counting sort. The counts are shifted by one more, so that filling leaves the starts behind.
  for_each_read([&](size_t value, uint32_t) { ++starts_[value + 2]; });
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  consumers_.resize(starts_.back());
  for_each_read([&](size_t value, uint32_t node) { consumers_[starts_[value + 1]++] = node; });

  for (uint32_t n = 0; n < graph.nodes.size(); ++n) {
    if (graph.nodes[n].op == Op::REMOVED) continue;
    for (const ValueId id : graph.nodes[n].outputs) producers_[index_of(id)] = n;
  }
  for (const ValueId id : graph.outputs) is_output_[index_of(id)] = true;
}

}  // namespace keel::core
