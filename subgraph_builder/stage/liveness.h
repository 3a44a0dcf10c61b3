#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "subgraph_builder/graph/graph.h"

namespace keel::core {

// Which nodes of a source graph matter, and until when each value does.
struct Liveness {
  // `kept` values are wanted at the end, as the graph's outputs are.
  Liveness(const Graph& graph, std::span<const ValueId> kept, bool skip_dead_nodes);

  // Whether node `first` or a later one reads the value, or it is wanted at the end.
  bool is_needed_from(ValueId id, size_t first) const {
    return needed_before[index_of(id)] > first;
  }

  std::vector<bool> runs;               // By node.
  std::vector<uint32_t> needed_before;  // By value: one past its last reader; 0 if it has none.
};

}  // namespace keel::core
