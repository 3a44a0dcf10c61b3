#pragma once

#include "subgraph_builder/passes/pass.h"

namespace keel::core {

// Turns Convolution2DTransposeBias into TRANSPOSE_CONV, which has fast kernels.
void replace_transpose_bias(Graph& graph, const PassContext& context);

}  // namespace keel::core
