#pragma once

#include "subgraph_builder/passes/pass.h"

namespace keel::core {

// For KEEL_PRECISION_DYNAMIC_INT8: gives large float32 GEMMs and convolutions int8 weights with
// a scale for each output channel, which makes them dynamic-range layers. For
// KEEL_PRECISION_TUNED: the same for the layers that were chosen, with their inputs balanced.
void quantize_weights(Graph& graph, const PassContext& context);

}  // namespace keel::core
