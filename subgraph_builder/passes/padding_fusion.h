#pragma once

#include "subgraph_builder/passes/pass.h"

namespace keel::core {

// Makes a PAD of height and width the padding of the convolutions after it.
void fuse_padding(Graph& graph, const PassContext& context);

}  // namespace keel::core
