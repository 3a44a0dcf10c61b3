#pragma once

#include "subgraph_builder/passes/pass.h"

namespace keel::core {

// TensorFlow spells a dilated convolution as SPACE_TO_BATCH_ND, a plain convolution and
// BATCH_TO_SPACE_ND. This makes one node of them again.
void fuse_dilation(Graph& graph, const PassContext& context);

}  // namespace keel::core
