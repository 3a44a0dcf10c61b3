#pragma once

#include "subgraph_builder/passes/pass.h"

namespace keel::core {

// Respells the convolutions whose groups have too few outputs to fill a vector: float ones with a
// depth multiplier, and those with integer weights in narrow groups.
void regroup_convolutions(Graph& graph, const PassContext& context);

}  // namespace keel::core
