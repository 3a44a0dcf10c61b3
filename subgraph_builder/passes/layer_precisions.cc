#include "subgraph_builder/passes/layer_precisions.h"

namespace keel::core {

LayerPrecision precision_of(const Node& node, const Optimizations& optimizations) {
  const LayerPrecisions* layers = optimizations.layer_precisions();
  if (layers == nullptr) return {optimizations.precision()};
  for (const Origin origin : node.origins) {
    if (const auto found = layers->find(origin); found != layers->end()) return found->second;
  }
  return {};
}

bool is_large_float_layer(const NodeView& node) {
  // Below these, quantizing the input takes the time that the GEMM saves.
  constexpr int64_t kFewestChannels = 32;
  constexpr int64_t kShortestK = 64;
  if (node.op() != Op::FULLY_CONNECTED && node.op() != Op::CONV_2D) return false;
  const Value& weights = node.input(1);
  return node.input(0).type == DType::kFloat32 && weights.type == DType::kFloat32 &&
         weights.is_constant() && (!node.has_input(2) || node.input(2).is_constant()) &&
         weights.shape[0] >= kFewestChannels && weights.elements() / weights.shape[0] >= kShortestK;
}

}  // namespace keel::core
