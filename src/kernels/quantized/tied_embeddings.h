// Language models often look tokens up in the matrix that their last layer multiplies by. Where
// that layer packs the matrix, the lookup reads the packed copy too, and the file's pages can go.
#pragma once

#include "src/kernels/kernel.h"
#include "subgraph_builder/passes/pass.h"

namespace keel::core {

// Turns such EMBEDDING_LOOKUPs into fused nodes, also in signatures that lack the layer.
void tie_embeddings(Graph& graph, const PassContext& context);

Kernel tied_lookup(const KernelRequest& node);

}  // namespace keel::core
