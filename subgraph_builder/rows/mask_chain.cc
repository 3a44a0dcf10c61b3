#include "subgraph_builder/rows/mask_chain.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "subgraph_builder/ops/view.h"

namespace keel::core {
namespace {

constexpr size_t kLongestChain = 32;
// A mask of -10000 hides a key only if scores are bounded. Those of trained models stay below 100.
constexpr float kGreatestFloatScore = 4096;

bool holds_real_numbers(const Value& value) {
  return kFloatTypes.contains(value.type) ||
         (kQuantizedTypes.contains(value.type) && value.is_per_tensor());
}

bool is_monotonic(const NodeView& node, size_t input) {
  switch (node.op()) {
    case Op::ADD:
    case Op::SUB:
    case Op::MUL:
    case Op::MAXIMUM:
    case Op::MINIMUM:
    case Op::QUANTIZE:
    case Op::DEQUANTIZE: return true;
    case Op::CAST: return !node.input(0).is_quantized() && !node.output().is_quantized();
    case Op::DIV: return input == 0;
    // A vector of conditions would pick along the first dimension.
    case Op::SELECT: return input != 0 && node.input(0).rank() != 1;
    case Op::SELECT_V2:
    case Op::STABLEHLO_SELECT: return input != 0;
    default: return false;
  }
}

// The one input that is not cheap, if the node is a step of a chain.
std::optional<size_t> find_scores_input(const NodeView& node, const std::vector<bool>& is_cheap) {
  const auto& inputs = node.node().inputs;
  const auto is_costly = [&](ValueId id) {
    return id != ValueId::kNone && !is_cheap[index_of(id)];
  };
  if (node.output_count() != 1 || std::ranges::count_if(inputs, is_costly) != 1)
    return std::nullopt;
  const auto input = static_cast<size_t>(std::ranges::find_if(inputs, is_costly) - inputs.begin());
  const bool is_step = is_monotonic(node, input) && holds_real_numbers(node.input(input)) &&
                       holds_real_numbers(node.output()) &&
                       node.input(input).elements() == node.output().elements();
  return is_step ? std::optional(input) : std::nullopt;
}

Shape without_leading_ones(const Shape& shape) {
  return {std::ranges::find_if(shape, [](int64_t size) { return size != 1; }), shape.end()};
}

// Of the step's other inputs, broadcast together.
Shape mask_shape_of(const Graph& graph, MaskChain::Step step) {
  const Node& node = graph.nodes[step.node];
  Shape shape;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (i != step.scores_input) shape = broadcast_shapes(shape, graph[node.inputs[i]].shape);
  }
  return shape;
}

const Value& scores_of(const Graph& graph, MaskChain::Step step) {
  return graph[graph.nodes[step.node].inputs[step.scores_input]];
}

template <typename T>
Value extreme_of_type(const Value& like, bool is_greatest) {
  const T stored = is_greatest ? std::numeric_limits<T>::max() : std::numeric_limits<T>::min();
  Value value = small_constant(like.type, {}, &stored);
  value.quantization = like.quantization;
  return value;
}

ValueId add_extreme_score(Graph& graph, const Value& scores, bool is_greatest) {
  switch (scores.type) {
    case DType::kInt8: return graph.add(extreme_of_type<int8_t>(scores, is_greatest));
    case DType::kUint8: return graph.add(extreme_of_type<uint8_t>(scores, is_greatest));
    case DType::kInt16: return graph.add(extreme_of_type<int16_t>(scores, is_greatest));
    default: break;
  }
  const float score = is_greatest ? kGreatestFloatScore : -kGreatestFloatScore;
  const ValueId single = graph.add(small_constant(DType::kFloat32, {}, &score));
  if (scores.type == DType::kFloat32) return single;
  const ValueId cast = graph.add(scores);
  graph.nodes.push_back({.op = Op::CAST, .inputs = {single}, .outputs = {cast}});
  return cast;
}

}  // namespace

std::optional<MaskChain> find_mask_chain(const Graph& graph, const UseDef& uses,
                                         const std::vector<bool>& is_cheap, ValueId logits) {
  MaskChain chain;
  ValueId id = logits;
  for (size_t walked = 0; walked < kLongestChain && uses.producer(id) != UseDef::kNoNode;
       ++walked) {
    const NodeView node(graph, graph.nodes[uses.producer(id)]);
    if (only_reshapes(node) && same_encoding(node.input(0), node.output())) {
      id = node.node().inputs[0];
      continue;
    }
    const std::optional<size_t> input = find_scores_input(node, is_cheap);
    if (!input) break;
    chain.steps.push_back({uses.producer(id), *input});
    id = node.node().inputs[*input];
    const Shape mask = mask_shape_of(graph, chain.steps.back());
    if (product(mask) == 1) continue;
    const Shape scores = without_leading_ones(node.output().shape);
    if (!chain.scores_shape.empty() && chain.scores_shape != scores) return std::nullopt;
    chain.scores_shape = scores;
    chain.mask_shape = broadcast_shapes(chain.mask_shape, mask);
  }
  if (chain.scores_shape.empty()) return std::nullopt;
  chain.scores = id;
  // The bound on floats is for the scores as the mask meets them, after any scaling.
  while (product(mask_shape_of(graph, chain.steps.back())) == 1 &&
         !scores_of(graph, chain.steps.back()).is_quantized()) {
    chain.steps.pop_back();
  }
  std::ranges::reverse(chain.steps);
  return chain;
}

bool may_be_masked(const NodeView& node, const std::vector<bool>& is_cheap, bool reads_masked) {
  switch (node.op()) {
    // These make new scores, or bound them.
    case Op::BATCH_MATMUL:
    case Op::CONV_2D:
    case Op::FULLY_CONNECTED:
    case Op::LOGISTIC:
    case Op::MEAN:
    case Op::SOFTMAX:
    case Op::SUM:
    case Op::TANH: return false;
    case Op::DIV:
    case Op::MUL: return reads_masked;
    default: break;
  }
  const auto could_be_mask = [&](ValueId id) {
    if (id == ValueId::kNone || !is_cheap[index_of(id)]) return false;
    const Value& operand = node.graph()[id];
    return operand.elements() > 1 && (holds_real_numbers(operand) || operand.type == DType::kBool);
  };
  return reads_masked || std::ranges::any_of(node.node().inputs, could_be_mask);
}

Digest digest_of_chain(const Graph& graph, const MaskChain& chain) {
  Digest digest = fingerprint(scores_of(graph, chain.steps.front()));
  for (const auto& [index, scores_input] : chain.steps) {
    const Node& node = graph.nodes[index];
    digest = digest.with(node.op, node.activation.min, node.activation.max, scores_input,
                         fingerprint(graph[node.outputs[0]]));
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (i == scores_input) continue;
      const Value& operand = graph[node.inputs[i]];
      // Converters write a scalar again for each use.
      digest =
          operand.is_constant() && operand.elements() == 1
              ? digest.with(fingerprint(operand.like({}))).with_bytes(operand.data, operand.bytes())
              : digest.with(node.inputs[i]);
    }
  }
  return digest;
}

ValueId add_logit_bound(Graph& graph, const MaskChain& chain, bool is_for_greatest_score) {
  ValueId bound = add_extreme_score(graph, scores_of(graph, chain.steps.front()).like({}),
                                    is_for_greatest_score);
  for (const MaskChain::Step step : chain.steps) {
    Node node = graph.nodes[step.node];
    const Shape shape = broadcast_shapes(graph[bound].shape, mask_shape_of(graph, step));
    node.inputs[step.scores_input] = bound;
    bound = node.outputs[0] = graph.add(graph[node.outputs[0]].like(shape));
    graph.nodes.push_back(std::move(node));
  }
  return bound;
}

}  // namespace keel::core
