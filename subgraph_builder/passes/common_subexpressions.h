#pragma once

#include "subgraph_builder/passes/pass.h"

namespace keel::core {

// Keeps only the first of several nodes that compute the same thing.
void merge_common_subexpressions(Graph& graph, const PassContext& context);

}  // namespace keel::core
