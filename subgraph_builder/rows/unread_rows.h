#pragma once

#include "subgraph_builder/passes/pass.h"

namespace keel::core {

// Moves a slice of a few rows, such as a class token, ahead of the matrix products and the other
// row-wise operators that only it reads.
void skip_unread_rows(Graph& graph, const PassContext& context);

}  // namespace keel::core
