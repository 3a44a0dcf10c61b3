#pragma once

#include "subgraph_builder/passes/pass.h"

namespace keel::core {

// Makes a RELU-like node the activation of the node before it.
void fuse_clamps(Graph& graph, const PassContext& context);

}  // namespace keel::core
