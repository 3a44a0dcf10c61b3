#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "subgraph_builder/passes/pass.h"

namespace keel::core {

// The details of a fused node: a product with integer weights, and the nodes around it that run
// with it. They are kept as they were, so that the result is the same too.
// The fused node's inputs are the first member's input, the product's weights and bias, the other
// operand of the addition, and the depthwise filter and bias.
struct QuantizedBlock {
  static constexpr size_t kAddend = 3;

  std::optional<Node> depthwise;  // Then the product is a pointwise convolution of its result.
  Node product;
  std::optional<Node> addition;  // Of the product's result and a tensor of its size.
  std::vector<Value> intermediates;

  // The values that the members' ids refer to: the inputs of the fused node, its output, and the
  // intermediates.
  Graph values(const NodeView& fused) const;
};

void fuse_quantized_blocks(Graph& graph, const PassContext& context);

}  // namespace keel::core
