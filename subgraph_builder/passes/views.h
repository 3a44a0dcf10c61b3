#pragma once

#include "subgraph_builder/passes/pass.h"

namespace keel::core {

// Turns nodes that only reshape, or take one contiguous range, into VIEW nodes. A view of a view
// reads the first one's input, and a view that changes nothing is dropped.
void make_views(Graph& graph, const PassContext& context);

}  // namespace keel::core
