#include "src/kernels/attention/neighbours.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "src/kernels/attention/strided_access.h"
#include "subgraph_builder/ops/view.h"
#include "subgraph_builder/passes/dead_code.h"

namespace keel::core {

bool is_all_float(const NodeView& node) {
  return std::ranges::all_of(node.node().inputs,
                             [&](ValueId id) {
                               return node.graph()[id].type == DType::kFloat32 &&
                                      node.graph()[id].elements() != 0;
                             }) &&
         node.output().type == DType::kFloat32 && node.activation().is_identity();
}

std::optional<float> uniform_constant(const Value& value) {
  if (!value.is_constant() || value.type != DType::kFloat32 || value.elements() == 0)
    return std::nullopt;
  const std::span numbers(value.as<float>(), value.elements());
  if (std::ranges::any_of(numbers, [&](float x) { return x != numbers[0]; })) return std::nullopt;
  return numbers[0];
}

std::optional<Scaling> as_scaling(const NodeView& node) {
  if (node.op() == Op::NEG && is_all_float(node)) return Scaling{node.node().inputs[0], -1};
  if ((node.op() != Op::MUL && node.op() != Op::DIV) || !is_all_float(node)) return std::nullopt;
  for (const size_t i : {1, 0}) {
    if (!node.input(i).is_constant() || node.input(i).elements() != 1 ||
        (node.op() == Op::DIV && i == 0))
      continue;
    const float constant = *node.input(i).as<float>();
    const float factor = node.op() == Op::DIV ? 1 / constant : constant;
    if (std::abs(factor) >= 0x1p-10F && std::abs(factor) <= 0x1p10F)
      return Scaling{node.node().inputs[1 - i], factor};
  }
  return std::nullopt;
}

std::vector<Node*> Neighbours::readers(ValueId id) const {
  std::vector<Node*> nodes;
  if (uses_.is_output(id) || newly_read_[index_of(id)]) return nodes;
  for (const uint32_t index : uses_.consumers(id)) nodes.push_back(at(index));
  return nodes;
}

Node* Neighbours::only_writer(ValueId id) const {
  while (is_private(id)) {
    Node* node = writer(id);
    if (!is_reshape(node)) return node;
    id = node->inputs[0];
  }
  return nullptr;
}

Node* Neighbours::only_reader(ValueId& id) const {
  Node* node = sole_reader(id);
  for (; is_reshape(node); node = sole_reader(id)) id = node->outputs[0];
  return node;
}

ValueId Neighbours::before_reshapes(ValueId id) const {
  while (is_reshape(writer(id))) id = writer(id)->inputs[0];
  return id;
}

Operand Neighbours::follow(Operand operand, bool (*is_readable)(const StridedMatrices&),
                           float* scale, std::vector<Node*>& passed) const {
  Operand earliest = operand;
  float factor = 1;
  for (int step = 0; step < kLongestTrail; ++step) {
    Node* node = writer(operand.value);
    if (node == nullptr || node->outputs.size() != 1) break;
    if (const auto scaling = scale != nullptr ? as_scaling(view(*node)) : std::nullopt) {
      factor *= scaling->factor;
      operand.value = scaling->operand;
    } else {
      const auto map = source_map(view(*node));
      auto earlier = map ? remap(operand.matrices, *map) : std::nullopt;
      if (!earlier) break;
      operand = {node->inputs[0], std::move(*earlier)};
    }
    passed.push_back(node);
    if (!is_readable(operand.matrices)) continue;
    earliest = operand;
    if (scale != nullptr) *scale *= std::exchange(factor, 1.0F);
  }
  return earliest;
}

void Neighbours::replace(Node& last, Node fused, std::span<Node* const> passed) {
  for (const ValueId id : fused.inputs) {
    if (id != ValueId::kNone) newly_read_[index_of(id)] = true;
  }
  fused.origins = std::move(last.origins);
  last = std::move(fused);
  for (Node* node : passed) passed_.emplace_back(&last, node);
}

void Neighbours::finish(const PassContext& context) {
  if (passed_.empty()) return;
  remove_dead_nodes(graph_, context);
  for (const auto& [fused, node] : passed_) {
    if (node->op == Op::REMOVED) absorb(*fused, *node);
  }
}

bool Neighbours::is_reshape(const Node* node) const {
  return node != nullptr && node->op == Op::VIEW && only_reshapes(view(*node));
}

}  // namespace keel::core
