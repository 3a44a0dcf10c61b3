#pragma once

#include "subgraph_builder/passes/pass.h"

namespace keel::core {

// Spells a float CONV_3D as a CONV_2D of each output frame, whose input has the frames under the
// window side by side as its channels.
void flatten_volume_convolutions(Graph& graph, const PassContext& context);

}  // namespace keel::core
