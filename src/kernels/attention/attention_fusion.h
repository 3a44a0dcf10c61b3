#pragma once

#include "subgraph_builder/passes/pass.h"

namespace keel::core {

// Makes one node of matmul, scale, cap, mask, softmax and matmul. It reads its operands through the
// transpositions, slices, broadcasts and copies before it, and writes through one after it.
void fuse_attention(Graph& graph, const PassContext& context);
// The same, but only where there is a mask and DYNAMIC_UPDATE_SLICE writes the keys.
void fuse_cached_attention(Graph& graph, const PassContext& context);

}  // namespace keel::core
