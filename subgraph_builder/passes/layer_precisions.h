// A precision for each layer of a model: what KEEL_PRECISION_TUNED stands for.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "subgraph_builder/graph/node_view.h"
#include "subgraph_builder/passes/optimizations.h"

namespace keel::core {

// A few large channels of a layer's input would take the whole range of int8. So the layer reads
// (x - offset) * factor, and its weights and bias undo that.
struct ChannelBalance {
  std::vector<float> offsets;
  std::vector<float> factors;  // Positive.
};

struct LayerPrecision {
  keel_precision precision = KEEL_PRECISION_FULL;
  std::shared_ptr<const ChannelBalance> balance;  // May be null. It is for dynamic int8.
};

// A layer that is not listed is in full precision.
class LayerPrecisions : public std::map<Origin, LayerPrecision> {};

// For a layer, or a fusion around one.
LayerPrecision precision_of(const Node& node, const Optimizations& optimizations);

// A float32 FULLY_CONNECTED or CONV_2D with constant weights, and enough of them to gain from int8.
bool is_large_float_layer(const NodeView& node);

}  // namespace keel::core
