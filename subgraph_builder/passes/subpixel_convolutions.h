#pragma once

#include "subgraph_builder/passes/pass.h"

namespace keel::core {

// Spells a transposed convolution as a plain one with a stride of 1, whose channels are the pixels
// of one stride, and a copy that puts those in their places.
void make_subpixel_convolutions(Graph& graph, const PassContext& context);

}  // namespace keel::core
