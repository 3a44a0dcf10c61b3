#pragma once

#include "subgraph_builder/passes/pass.h"

namespace keel::core {

// Makes a BATCH_MATMUL by one constant matrix a FULLY_CONNECTED, whose weights are packed once.
void lower_constant_products(Graph& graph, const PassContext& context);

}  // namespace keel::core
