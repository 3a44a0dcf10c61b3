#pragma once

#include "subgraph_builder/passes/pass.h"

namespace keel::core {

// Merges independent FULLY_CONNECTED nodes of few rows that share their weights into one, which
// reads those weights once. This takes the input projections out of an unrolled recurrence.
void batch_products(Graph& graph, const PassContext& context);

}  // namespace keel::core
