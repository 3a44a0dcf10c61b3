#include "src/kernels/attention/rotary_embedding.h"

#include <algorithm>
#include <array>
#include <vector>

#include "src/kernels/attention/neighbours.h"
#include "src/kernels/attention/row_functions.h"
#include "src/kernels/attention/strided_access.h"
#include "subgraph_builder/ops/definition.h"

namespace keel::core {
namespace {

class RotaryMatcher {
 public:
  RotaryMatcher(Neighbours& neighbours, Node& last)
      : n_(neighbours), graph_(neighbours.graph()), last_(last) {}

  void try_fuse() {
    if (!(last_.op == Op::CONCATENATION ? match_joined_sums() : match_rotated_half())) return;
    const int64_t flops = 3 * graph_[last_.outputs[0]].elements();
    n_.replace(last_,
               {.op = Op::FUSED,
                .inputs = inputs_,
                .outputs = last_.outputs,
                .attributes = fused("rotary embedding", flops, std::move(rotary_))},
               passed_);
  }

 private:
  const Shape& shape_of(const Node& node) const { return graph_[node.outputs[0]].shape; }

  // The float node that writes the value for one reader alone.
  Node* writer(ValueId id, Op op) const {
    return n_.is_private(id) && n_.is_float(n_.writer(id), op) ? n_.writer(id) : nullptr;
  }

  bool joins_halves(const Node* node) const {
    if (!n_.is_float(node, Op::CONCATENATION) || node->inputs.size() != 2) return false;
    const Shape& shape = shape_of(*node);
    return shape.size() >= 2 && outer_size(shape, shape.size() - 2) <= kMostMatrices &&
           2 * graph_[node->inputs[0]].shape.back() == shape.back();
  }

  // The two products of which the node is the sum or the difference.
  std::optional<std::array<Node*, 2>> terms_of(const Node* sum) {
    if (!n_.is_float(sum, Op::ADD) && !n_.is_float(sum, Op::SUB)) return std::nullopt;
    const std::array terms = {writer(sum->inputs[0], Op::MUL), writer(sum->inputs[1], Op::MUL)};
    for (Node* term : terms) {
      if (term == nullptr || shape_of(*term) != shape_of(*sum)) return std::nullopt;
      passed_.push_back(term);
    }
    return terms;
  }

  // The next operand is half of the output's columns, from `first_column` of `id` as it is
  // broadcast to `shape`.
  bool add_operand(ValueId id, const Shape& shape, int64_t first_column) {
    const int64_t rows = shape[shape.size() - 2];
    StridedMatrices dense{rows, shape_of(last_).back() / 2, shape.back(), 1};
    for (int64_t i = 0; i < outer_size(shape, shape.size() - 2); ++i)
      dense.offsets.push_back(i * rows * shape.back() + first_column);
    const auto matrices = remap(dense, broadcast_map(graph_[id].shape, shape));
    if (!matrices || !has_contiguous_rows(*matrices)) return false;
    RotaryAttributes::Half& half = rotary_.halves[inputs_.size() / 4];
    const size_t index = inputs_.size() % 4;
    Operand operand = n_.follow({id, *matrices}, has_contiguous_rows,
                                index == 2 ? &half.factor : nullptr, passed_);
    half.operands[index] = std::move(operand.matrices);
    inputs_.push_back(operand.value);
    return true;
  }

  bool match_joined_sums() {
    if (!joins_halves(&last_)) return false;
    for (const size_t half : {0, 1}) {
      Node* sum = n_.is_private(last_.inputs[half]) ? n_.writer(last_.inputs[half]) : nullptr;
      const auto terms = terms_of(sum);
      if (!terms) return false;
      passed_.push_back(sum);
      rotary_.halves[half].factor = sum->op == Op::SUB ? -1 : 1;
      for (const Node* term : *terms) {
        for (const ValueId id : term->inputs) {
          if (!add_operand(id, shape_of(*sum), 0)) return false;
        }
      }
    }
    return true;
  }

  bool match_rotated_half() {
    const auto terms = last_.op == Op::ADD ? terms_of(&last_) : std::nullopt;
    for (size_t i = 0; terms && i < 4; ++i) {
      const Node& rotated = *(*terms)[i / 2];
      Node* join = writer(rotated.inputs[i % 2], Op::CONCATENATION);
      if (!joins_halves(join) || shape_of(*join) != shape_of(last_)) continue;
      passed_.push_back(join);
      return add_halves(*(*terms)[1 - i / 2], *join, rotated.inputs[1 - i % 2]);
    }
    return false;
  }

  bool add_halves(const Node& straight, const Node& join, ValueId sines) {
    const Shape& shape = shape_of(last_);
    for (const int64_t half : {0, 1}) {
      const int64_t first = half * shape.back() / 2;
      const ValueId part = join.inputs[half];
      if (!add_operand(straight.inputs[0], shape, first) ||
          !add_operand(straight.inputs[1], shape, first) ||
          !add_operand(part, graph_[part].shape, 0) || !add_operand(sines, shape, first)) {
        return false;
      }
    }
    return true;
  }

  Neighbours& n_;
  const Graph& graph_;
  Node& last_;
  RotaryAttributes rotary_;
  SmallVector<ValueId, 4> inputs_;
  std::vector<Node*> passed_;
};

class RotaryKernel {
 public:
  explicit RotaryKernel(const RotaryAttributes& a)
      : matrices_(std::ssize(a.halves[0].operands[0].offsets)), offsets_(2 * matrices_) {
    for (size_t half = 0; half < 2; ++half) {
      const auto& [operands, factor] = a.halves[half];
      halves_[half] = {.factor = factor,
                       .result_stride = 2 * operands[0].columns,
                       .count = operands[0].rows,
                       .length = operands[0].columns};
      for (size_t i = 0; i < operands.size(); ++i) {
        halves_[half].strides[i] = operands[i].row_stride;
        for (int64_t m = 0; m < matrices_; ++m) offsets_[2 * m + half][i] = operands[i].offsets[m];
      }
    }
  }

  void operator()(const KernelCall& call) const {
    const int64_t elements = halves_[0].count * halves_[0].result_stride;
    call.threads.parallel_for(matrices_, 4 * elements, [&](int64_t begin, int64_t end, size_t) {
      for (int64_t part = 2 * begin; part < 2 * end; ++part) {
        const int64_t half = part % 2;
        f32::ProductSumRows rows = halves_[half];
        for (size_t i = 0; i < 4; ++i)
          rows.operands[i] = call.input<float>(4 * half + i) + offsets_[part][i];
        rows.results = call.output<float>() + part / 2 * elements + half * rows.length;
        f32::add_products(rows);
      }
    });
  }

 private:
  int64_t matrices_;
  std::vector<std::array<int64_t, 4>> offsets_;  // For each half of each matrix.
  std::array<f32::ProductSumRows, 2> halves_;
};

}  // namespace

void fuse_rotary_embeddings(Graph& graph, const PassContext& context) {
  if (std::ranges::count(graph.nodes, Op::CONCATENATION, &Node::op) == 0) return;
  Neighbours neighbours(graph);
  for (Node& node : graph.nodes) {
    if (node.op == Op::CONCATENATION || node.op == Op::ADD)
      RotaryMatcher(neighbours, node).try_fuse();
  }
  neighbours.finish(context);
}

Kernel f32::rotary_embedding(const KernelRequest& node) {
  const auto* attributes = find_fused<RotaryAttributes>(node.node());
  return attributes != nullptr ? Kernel{RotaryKernel(*attributes)} : Kernel{};
}

}  // namespace keel::core
