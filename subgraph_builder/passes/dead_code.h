#pragma once

#include "subgraph_builder/passes/pass.h"

namespace keel::core {

// Removes nodes that no output depends on.
void remove_dead_nodes(Graph& graph, const PassContext& context);

}  // namespace keel::core
