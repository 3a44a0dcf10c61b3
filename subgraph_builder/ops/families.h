#pragma once

#include "subgraph_builder/ops/definition.h"

namespace keel::core {

void define_all_operators(OpTable& table);

}  // namespace keel::core
