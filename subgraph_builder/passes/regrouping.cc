#include "subgraph_builder/passes/regrouping.h"

#include <algorithm>
#include <utility>

#include "subgraph_builder/ops/convolution.h"
#include "subgraph_builder/passes/filter_rearrangement.h"
#include "subgraph_builder/passes/node_writer.h"

namespace keel::core {
namespace {

// The integer microkernels compute at least so many columns, whether they are needed or not.
constexpr int64_t kPanelColumns = 16;

bool has_float_multiplier(const NodeView& node) {
  return node.op() == Op::DEPTHWISE_CONV_2D && !has_empty_input(node) &&
         node.input(0).type == DType::kFloat32 && node.input(1).type == DType::kFloat32 &&
         node.input(1).is_constant() && node.input(1).shape[3] > node.input(0).shape[3];
}

// With one input channel it is a plain convolution. Otherwise each channel is repeated first.
void remove_multiplier(Graph& graph, Node node, WeightCache& cache, NodeWriter& writer) {
  const Value filter = graph[node.inputs[1]];
  const Value input = graph[node.inputs[0]];
  const int64_t outputs = filter.shape[3];
  if (input.shape[3] == 1) {
    const int64_t taps = filter.elements() / outputs;
    node.op = Op::CONV_2D;
    node.inputs[1] =
        graph.add(rearranged(filter, {outputs, filter.shape[1], filter.shape[2], 1},
                             digest_of("filter by output"), cache, [&](CopyWeights copy) {
                               for (int64_t c = 0; c < outputs; ++c)
                                 copy({c, c * taps, taps, outputs});
                             }));
  } else {
    const int64_t multiplier = outputs / input.shape[3];
    const ValueId column = writer.reshape(node.inputs[0], {input.elements(), 1});
    const ValueId repeated =
        writer.add({.op = Op::TILE, .inputs = {column, writer.integers({1, multiplier})}},
                   input.like({input.elements(), multiplier}));
    node.inputs[0] =
        writer.reshape(repeated, {input.shape[0], input.shape[1], input.shape[2], outputs});
  }
  Value output = graph[node.outputs[0]];
  writer.add(std::move(node), std::move(output));
}

// How many neighbouring groups to make one. Zero weights keep them apart, which is exact for
// integers; among floats an infinity would spread.
int64_t groups_to_merge(const NodeView& node) {
  if (node.op() != Op::CONV_2D || has_empty_input(node)) return 1;
  const Value& filter = node.input(1);
  // With one input for each group, it is a depthwise convolution.
  if (filter.shape[3] == node.input(0).shape[3] || filter.shape[3] == 1 ||
      filter.type == DType::kFloat32 || !can_rearrange(filter)) {
    return 1;
  }
  const int64_t groups = node.input(0).shape[3] / filter.shape[3];
  int64_t count = std::max<int64_t>(kPanelColumns / (filter.shape[0] / groups), 1);
  while (groups % count != 0) --count;
  return count;
}

void merge_groups(Graph& graph, Node& node, int64_t count, WeightCache& cache) {
  const Value& filter = graph[node.inputs[1]];
  const int64_t inputs = filter.shape[3];
  const int64_t taps = filter.shape[1] * filter.shape[2];
  const int64_t group_outputs = filter.shape[0] / (graph[node.inputs[0]].shape[3] / inputs);
  const auto arrange = [&](CopyWeights copy) {
    for (int64_t row = 0; row < filter.shape[0] * taps; ++row) {
      const int64_t group = row / taps / group_outputs;
      copy({row * inputs, (row * count + group % count) * inputs, inputs});
    }
  };
  node.inputs[1] = graph.add(
      rearranged(filter, {filter.shape[0], filter.shape[1], filter.shape[2], count * inputs},
                 digest_of("merged groups", group_outputs), cache, arrange));
}

}  // namespace

void regroup_convolutions(Graph& graph, const PassContext& context) {
  bool has_multipliers = false;
  for (Node& node : graph.nodes) {
    has_multipliers = has_multipliers || has_float_multiplier({graph, node});
    if (const int64_t count = groups_to_merge({graph, node}); count > 1) {
      merge_groups(graph, node, count, context.weights);
    }
  }
  if (!has_multipliers) return;
  respell_nodes(graph, [&](const Node& node, NodeWriter& writer) {
    if (has_float_multiplier({graph, node}))
      remove_multiplier(graph, node, context.weights, writer);
  });
}

}  // namespace keel::core
