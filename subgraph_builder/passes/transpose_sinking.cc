#include "subgraph_builder/passes/transpose_sinking.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

#include "subgraph_builder/passes/node_writer.h"

namespace keel::core {
namespace {

// The inputs that have the layout of the output. There are none if the node depends on that.
std::span<const ValueId> laid_out_inputs(const Node& node) {
  const std::span<const ValueId> inputs = node.inputs;
  switch (node.op) {
    using enum Op;
    case MIRROR_PAD:
    case PAD:
    case PADV2: return inputs.first(1);
    case ABS:
    case ADD:
    case CONCATENATION:
    case DEQUANTIZE:
    case DIV:
    case ELU:
    case EXP:
    case GELU:
    case HARD_SWISH:
    case LEAKY_RELU:
    case LOG:
    case LOGISTIC:
    case MAXIMUM:
    case MINIMUM:
    case MUL:
    case NEG:
    case POW:
    case PRELU:
    case QUANTIZE:
    case RELU:
    case RELU6:
    case RELU_0_TO_1:
    case RELU_N1_TO_1:
    case RSQRT:
    case SIN:
    case SQRT:
    case SQUARE:
    case SUB:
    case TANH: return inputs;
    default: return {};
  }
}

bool has_one_scale(const Value& value) { return !value.is_quantized() || value.is_per_tensor(); }

// Such a constant has the same bytes in any layout.
bool is_constant_vector(const Value& value, size_t rank) {
  return value.is_constant() && value.rank() <= rank &&
         std::ranges::count_if(value.shape, [](int64_t size) { return size != 1; }) <= 1;
}

// A list with an entry for each axis, as it was before a transposition.
Shape before(const Shape& permutation, const Shape& list) {
  Shape result(list.size());
  for (size_t axis = 0; axis < list.size(); ++axis) result[permutation[axis]] = list[axis];
  return result;
}

class Sinker {
 public:
  explicit Sinker(Graph& graph) : graph_(graph), values_(graph.values.size()) {}

  void run() {
    for (const Node& node : graph_.nodes) follow(node);
    bool moves_any = false;
    for (const Node& node : graph_.nodes | std::views::reverse) {
      if (!must_move(node)) continue;
      moves_any = true;
      for (const ValueId id : laid_out_inputs(node)) at(id).is_wanted = true;
    }
    if (!moves_any) return;
    respell_nodes(graph_, [&](const Node& node, NodeWriter& writer) {
      if (must_move(node)) move(node, writer);
    });
  }

 private:
  // What is known of a value that is, or could be, the result of a transposition.
  struct Transposed {
    Shape permutation;  // Empty for any other value.
    ValueId source = ValueId::kNone;
    bool is_wanted = false;  // In the layout of its source.
  };

  Transposed& at(ValueId id) { return values_[index_of(id)]; }

  bool must_move(const Node& node) {
    return !laid_out_inputs(node).empty() && at(node.outputs[0]).is_wanted &&
           !at(node.outputs[0]).permutation.empty();
  }

  void follow(const Node& node) {
    if (node.op == Op::TRANSPOSE) return follow_transposition({graph_, node});
    const std::span<const ValueId> inputs = laid_out_inputs(node);
    if (inputs.empty() || !has_one_scale(graph_[node.outputs[0]])) return;
    const size_t rank = graph_[node.outputs[0]].rank();
    const Shape* shared = nullptr;
    for (const ValueId id : inputs) {
      if (is_constant_vector(graph_[id], rank) && has_one_scale(graph_[id])) continue;
      const Shape& permutation = at(id).permutation;
      if (permutation.size() != rank || (shared != nullptr && permutation != *shared)) return;
      shared = &permutation;
    }
    if (shared != nullptr) at(node.outputs[0]).permutation = *shared;
  }

  void follow_transposition(const NodeView& node) {
    if (!node.input(1).is_constant() || !same_encoding(node.input(0), node.output()) ||
        !has_one_scale(node.output())) {
      return;
    }
    const Shape permutation = transpose_permutation(node);
    Transposed& input = at(node.node().inputs[0]);
    at(node.node().outputs[0]) = {permutation, node.node().inputs[0]};
    if (input.permutation.empty()) return;
    const auto earlier_axis = [&](int64_t axis) { return input.permutation[axis]; };
    input.is_wanted = input.is_wanted || std::ranges::is_sorted(permutation, {}, earlier_axis);
  }

  ValueId untransposed(ValueId id, const Shape& permutation) {
    if (!is_constant_vector(graph_[id], permutation.size())) return at(id).source;
    Value constant = graph_[id];
    while (constant.rank() < permutation.size()) constant.shape.insert_at(0, 1);
    constant.shape = before(permutation, constant.shape);
    return graph_.add(std::move(constant));
  }

  // The old result stays, as a transposition of the new one, for whatever else reads it.
  void move(const Node& node, NodeWriter& writer) {
    Transposed& output = at(node.outputs[0]);
    const Shape& permutation = output.permutation;
    Node moved = node;
    for (size_t i = 0; i < laid_out_inputs(node).size(); ++i) {
      moved.inputs[i] = untransposed(node.inputs[i], permutation);
    }
    if (node.op == Op::CONCATENATION) {
      const int64_t axis = node.attributes.get<JoinAttributes>().axis;
      moved.attributes = JoinAttributes{permutation[normalize_axis(axis, permutation.size())]};
    } else if (node.op == Op::PAD || node.op == Op::PADV2 || node.op == Op::MIRROR_PAD) {
      const Paddings paddings = paddings_of({graph_, node});
      moved.inputs[1] = graph_.add(paddings_constant(
          {before(permutation, paddings.before), before(permutation, paddings.after)}));
    }
    Value result = graph_[node.outputs[0]].like({});
    const Shape shape = graph_[node.outputs[0]].shape;
    output.source = writer.add(std::move(moved), result.like(before(permutation, shape)));
    writer.add({.op = Op::TRANSPOSE, .inputs = {output.source, writer.integers(permutation)}},
               result.like(shape));
  }

  Graph& graph_;
  std::vector<Transposed> values_;
};

}  // namespace

void sink_transposes(Graph& graph, const PassContext& /*context*/) {
  if (std::ranges::count(graph.nodes, Op::TRANSPOSE, &Node::op) >= 2) Sinker(graph).run();
}

}  // namespace keel::core
