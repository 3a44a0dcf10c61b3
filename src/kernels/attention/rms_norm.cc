#include "src/kernels/attention/rms_norm.h"

#include <algorithm>

#include "src/kernels/attention/neighbours.h"
#include "src/kernels/attention/row_functions.h"
#include "subgraph_builder/ops/definition.h"

namespace keel::core {
namespace {

bool sums_squares(const Node& node) {
  return find_fused<RowMomentsAttributes>(node) != nullptr && node.outputs.size() == 1;
}

// Walks forwards from the sum of squares, through nodes that each alone read the one before.
class RmsNormMatcher {
 public:
  RmsNormMatcher(Neighbours& neighbours, Node& squares)
      : n_(neighbours), graph_(neighbours.graph()), chain_{&squares} {}

  void try_fuse() {
    const ValueId input = chain_[0]->inputs[0];
    RmsNormAttributes norm{*find_fused<RowMomentsAttributes>(*chain_[0])};
    const int64_t length = norm.squares.length;
    norm.squares.factor *= take_constant(Op::MUL).value_or(1);
    const std::optional<float> epsilon = take_constant(Op::ADD);
    const Step root = next(Op::RSQRT);
    if (!epsilon || root.node == nullptr) return;
    norm.epsilon = *epsilon;
    chain_.push_back(root.node);

    const Step scaled = next(Op::MUL);
    if (scaled.node == nullptr || n_.before_reshapes(scaled.other) != n_.before_reshapes(input) ||
        !has_rows_of(result(scaled), length, graph_[input].elements()) ||
        (graph_[scaled.own].rank() != 0 && graph_[scaled.own].shape.back() != 1)) {
      return;
    }
    chain_.push_back(scaled.node);
    Node node{.op = Op::FUSED, .inputs = {input}};
    if (const Step weighted = next(Op::MUL);
        weighted.node != nullptr && has_rows_of(graph_[weighted.other], length, length) &&
        has_rows_of(result(weighted), length, graph_[input].elements()) &&
        graph_[weighted.own].elements() == graph_[input].elements()) {
      node.inputs.push_back(weighted.other);
      chain_.push_back(weighted.node);
    }
    Node& last = *chain_.back();
    chain_.pop_back();
    node.outputs = last.outputs;
    node.attributes = fused("rms norm", 4 * graph_[input].elements(), norm);
    n_.replace(last, std::move(node), chain_);
  }

 private:
  struct Step {
    Node* node = nullptr;
    ValueId own;  // Its input from the chain.
    ValueId other;
  };

  static bool has_rows_of(const Value& value, int64_t length, int64_t elements) {
    return value.rank() != 0 && value.shape.back() == length && value.elements() == elements;
  }

  const Value& result(const Step& step) const { return graph_[step.node->outputs[0]]; }

  Step next(Op op) const {
    ValueId id = chain_.back()->outputs[0];
    Node* node = n_.only_reader(id);
    if (!n_.is_float(node, op)) return {};
    return {node, id, node->inputs[0] == id ? node->inputs.back() : node->inputs[0]};
  }

  std::optional<float> take_constant(Op op) {
    const Step step = next(op);
    if (step.node == nullptr || graph_[step.other].elements() != 1) return std::nullopt;
    const std::optional<float> constant = uniform_constant(graph_[step.other]);
    if (constant) chain_.push_back(step.node);
    return constant;
  }

  Neighbours& n_;
  const Graph& graph_;
  std::vector<Node*> chain_;
};

}  // namespace

void fuse_rms_norms(Graph& graph, const PassContext& context) {
  if (std::ranges::none_of(graph.nodes, sums_squares)) return;
  Neighbours neighbours(graph);
  for (Node& node : graph.nodes) {
    if (sums_squares(node)) RmsNormMatcher(neighbours, node).try_fuse();
  }
  neighbours.finish(context);
}

Kernel f32::rms_norm(const KernelRequest& node) {
  const auto* attributes = find_fused<RmsNormAttributes>(node.node());
  if (attributes == nullptr) return {};
  const int64_t length = attributes->squares.length;
  const int64_t rows = node.output().elements() / length;
  return {.run =
              [norm = *attributes, rows, length](const KernelCall& call) {
                const float* weights = call.input_count > 1 ? call.input<float>(1) : nullptr;
                call.threads.parallel_for(
                    rows, 4 * length, [&](int64_t begin, int64_t end, size_t) {
                      rms_normalize(call.input<float>(0) + begin * length, end - begin, norm,
                                    weights, call.output<float>() + begin * length);
                    });
              },
          .overwritable_inputs = input_bit(0)};
}

}  // namespace keel::core
