#pragma once

#include <vector>

#include "subgraph_builder/passes/pass.h"

namespace keel::core {

// The details of a fused node: dynamic-range fully connected layers, such as the three projections
// of attention, whose one input is quantized once. The node's inputs are that, and then the weights
// and the bias of each member. Each member has one output.
struct SiblingProducts {
  // Their ids count through the fused node's inputs and then its outputs.
  std::vector<Node> members;
};

void share_quantization(Graph& graph, const PassContext& context);

}  // namespace keel::core
