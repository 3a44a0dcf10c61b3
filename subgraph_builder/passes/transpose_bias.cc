#include "subgraph_builder/passes/transpose_bias.h"

#include "subgraph_builder/ops/mediapipe.h"
#include "subgraph_builder/ops/registry.h"

namespace keel::core {

void replace_transpose_bias(Graph& graph, const PassContext& /*context*/) {
  for (Node& node : graph.nodes) {
    const auto* attributes = find_custom<TransposeBiasAttributes>(node);
    if (attributes == nullptr) continue;
    const ValueId output_shape =
        graph.add(small_constant(DType::kInt64, {4}, graph[node.outputs[0]].shape.data()));
    node.op = Op::TRANSPOSE_CONV;
    node.inputs = {output_shape, node.inputs[1], node.inputs[0], node.inputs[2]};
    node.attributes = attributes->conv;
  }
}

}  // namespace keel::core
