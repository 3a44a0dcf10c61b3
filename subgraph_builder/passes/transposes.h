#pragma once

#include "subgraph_builder/passes/pass.h"

namespace keel::core {

// Composes consecutive transpositions, which often cancel, and lets a batched product read its
// operand transposed. The transpositions that nothing reads afterwards are left as dead code.
void fold_transposes(Graph& graph, const PassContext& context);

}  // namespace keel::core
