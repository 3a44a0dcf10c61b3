// Operators that reduce along axes.
#pragma once

#include "subgraph_builder/ops/definition.h"

namespace keel::core {

// For SUM, MEAN and the REDUCE_ operators: ascending and without repeats.
Shape reduced_axes(const NodeView& node);

void define_reduction_operators(OpTable& table);

}  // namespace keel::core
