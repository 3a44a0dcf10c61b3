#include "subgraph_builder/passes/transposes.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "subgraph_builder/graph/use_def.h"
#include "subgraph_builder/ops/layout.h"
#include "subgraph_builder/ops/matmul.h"

namespace keel::core {
namespace {

bool swaps_last_two_axes(const Shape& permutation) {
  if (permutation.size() < 2) return false;
  Shape swapped(permutation.size());
  std::iota(swapped.begin(), swapped.end(), 0);
  std::swap(swapped[swapped.size() - 2], swapped.back());
  return permutation == swapped;
}

class TransposeFolder {
 public:
  explicit TransposeFolder(Graph& graph) : graph_(graph), uses_(graph) {}

  void run() {
    for (Node& node : graph_.nodes) {
      if (is_plain_transpose(node)) compose(node);
      if (node.op == Op::BATCH_MATMUL) fold_into_product(node);
    }
  }

 private:
  bool is_plain_transpose(const Node& node) const {
    if (node.op != Op::TRANSPOSE) return false;
    const NodeView view(graph_, node);
    return view.input(1).is_constant() && same_encoding(view.input(0), view.output()) &&
           (!view.output().is_quantized() || view.output().is_per_tensor());
  }

  const Node* transpose_before(ValueId id) const {
    const uint32_t producer = uses_.producer(id);
    return producer != UseDef::kNoNode && is_plain_transpose(graph_.nodes[producer])
               ? &graph_.nodes[producer]
               : nullptr;
  }

  void bypass(Node& node, size_t input, const Node& transpose) {
    if (uses_.sole_consumer(node.inputs[input]) != UseDef::kNoNode)
      node.origins.push_back(transpose.origins.front());
    node.inputs[input] = transpose.inputs[0];
  }

  void compose(Node& second) {
    const Node* first = transpose_before(second.inputs[0]);
    if (first == nullptr) return;
    const Shape inner = transpose_permutation({graph_, *first});
    Shape both = transpose_permutation({graph_, second});
    for (int64_t& axis : both) axis = inner[axis];
    const std::vector<int32_t> stored(both.begin(), both.end());
    bypass(second, 0, *first);
    second.inputs[1] = graph_.add(
        small_constant(DType::kInt32, {static_cast<int64_t>(stored.size())}, stored.data()));
  }

  // Each operand is looked at alone, so one tensor may be both. The fast kernels want the first
  // operand's rows contiguous, so there a transposition is only ever undone.
  void fold_into_product(Node& product) {
    auto attributes = product.attributes.get<BatchMatMulAttributes>();
    for (const size_t operand : {0, 1}) {
      bool& transposed = operand == 0 ? attributes.transpose_a : attributes.transpose_b;
      const Node* before = transpose_before(product.inputs[operand]);
      if (before == nullptr || (operand == 0 && !transposed) ||
          !swaps_last_two_axes(transpose_permutation({graph_, *before}))) {
        continue;
      }
      transposed = !transposed;
      bypass(product, operand, *before);
      product.attributes = attributes;
    }
  }

  Graph& graph_;
  UseDef uses_;
};

}  // namespace

void fold_transposes(Graph& graph, const PassContext& /*context*/) {
  if (std::ranges::count(graph.nodes, Op::TRANSPOSE, &Node::op) != 0) TransposeFolder(graph).run();
}

}  // namespace keel::core
