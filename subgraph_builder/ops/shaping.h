// Operators that read or change a shape, or make a tensor of a given shape.
#pragma once

#include "subgraph_builder/ops/definition.h"

namespace keel::core {

void define_shaping_operators(OpTable& table);

}  // namespace keel::core
