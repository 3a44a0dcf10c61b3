#pragma once

#include "src/kernels/kernel.h"
#include "subgraph_builder/passes/pass.h"

namespace keel::core {

// Makes one node of either spelling, where x1 and x2 are the halves of x:
//   x * cos + concatenate(-x2, x1) * sin
//   concatenate(x1 * cos - x2 * sin, x2 * cos + x1 * sin)
// It reads its operands through the slices and transpositions before it.
void fuse_rotary_embeddings(Graph& graph, const PassContext& context);

namespace f32 {
Kernel rotary_embedding(const KernelRequest& node);
}

}  // namespace keel::core
