#pragma once

#include "subgraph_builder/passes/pass.h"

namespace keel::core {

// Models from channels-first frameworks transpose around every convolution. Where only elementwise
// operators, padding and concatenation lie between a transposition and its inverse, this moves the
// first past them, so that fold_transposes can cancel the two.
void sink_transposes(Graph& graph, const PassContext& context);

}  // namespace keel::core
