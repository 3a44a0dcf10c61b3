#include "src/kernels/attention/attention_pattern.h"

#include <algorithm>

#include "subgraph_builder/ops/elementwise.h"
#include "subgraph_builder/ops/matmul.h"
#include "subgraph_builder/ops/normalization.h"
#include "subgraph_builder/ops/slicing.h"

namespace keel::core {
namespace {

class Matcher {
 public:
  explicit Matcher(const Neighbours& neighbours) : n_(neighbours), graph_(neighbours.graph()) {}

  std::optional<AttentionPattern> match(Node& softmax) {
    if (!n_.is_float(&softmax, Op::SOFTMAX) ||
        softmax.attributes.get<SoftmaxAttributes>().beta != 1 ||
        !match_masked_scores(n_.only_writer(softmax.inputs[0])) ||
        graph_[softmax.outputs[0]].shape.back() != found_.length ||
        !match_weighted_sum(softmax.outputs[0])) {
      return std::nullopt;
    }
    found_.others.insert(found_.others.begin(), &softmax);
    return std::move(found_);
  }

 private:
  const Value& result(const Node* node) const { return graph_[node->outputs[0]]; }

  bool is_product(const Node* node) const {
    return n_.is_float(node, Op::BATCH_MATMUL) &&
           !node->attributes.get<BatchMatMulAttributes>().transpose_a;
  }

  bool match_masked_scores(Node* node) {
    const bool adds = n_.is_float(node, Op::ADD);
    const bool selects = node != nullptr && (node->op == Op::SELECT || node->op == Op::SELECT_V2);
    if (!adds && !selects) return match_scores(node);
    const size_t first = selects ? 1 : 0;
    for (const size_t side : {0, 1}) {
      const ValueId scores = node->inputs[first + side];
      const ValueId other = node->inputs[first + 1 - side];
      const std::optional<float> fill = selects ? filler(other) : 0.0F;
      found_ = {.others = {node}};
      if (!fill || graph_[scores].elements() != result(node).elements() ||
          !match_scores(n_.only_writer(scores))) {
        continue;
      }
      const size_t mask = selects ? 0 : 1 - side;
      found_.mask = node->inputs[mask];
      found_.mask_shape = broadcast_operand_shape(n_.view(*node), mask);
      found_.masked_shape = result(node).shape;
      if (selects) {
        using enum MaskRule::Kind;
        found_.rule = {side == 0 ? kKeepsNonzero : kKeepsZero, /*is_bool=*/true, *fill};
      }
      return true;
    }
    return false;
  }

  // One number, which is too large to be folded if it is broadcast to all the scores.
  std::optional<float> filler(ValueId id) const {
    const Node* node = n_.writer(id);
    if (node != nullptr && node->op == Op::BROADCAST_TO) id = node->inputs[0];
    if (node != nullptr && node->op == Op::FILL) id = node->inputs[1];
    return uniform_constant(graph_[id]);
  }

  Node* skip_scalings(Node* node, float& scale) {
    constexpr int kMostScalings = 2;
    for (int i = 0; i < kMostScalings && node != nullptr; ++i) {
      const std::optional<Scaling> scaling = as_scaling(n_.view(*node));
      if (!scaling) break;
      scale *= scaling->factor;
      found_.others.push_back(node);
      node = n_.only_writer(scaling->operand);
    }
    return node;
  }

  // Walks back over the cap and the scale to the products.
  bool match_scores(Node* node) {
    node = skip_scalings(node, found_.scale);
    if (n_.is_float(node, Op::TANH)) {
      found_.cap = std::exchange(found_.scale, 1.0F);
      found_.others.push_back(node);
      node = skip_scalings(n_.only_writer(node->inputs[0]), found_.scale);
    }
    if (node == nullptr || (!is_product(node) && !n_.is_float(node, Op::CONCATENATION)))
      return false;
    const Value& scores = result(node);
    if (scores.rank() < 2) return false;
    found_.length = scores.shape.back();
    found_.rows = scores.shape[scores.rank() - 2];
    found_.heads = scores.elements() / found_.rows / found_.length;
    found_.others.push_back(node);
    if (found_.heads > kMostMatrices) return false;
    if (node->op == Op::CONCATENATION) return match_joined_products(*node);
    found_.key_products = {node};
    return true;
  }

  bool match_joined_products(const Node& join) {
    if (join.inputs.size() != DecoderAttentionAttributes::kMostSegments) return false;
    int64_t length = 0;
    for (const ValueId id : join.inputs) {
      Node* product = n_.only_writer(id);
      if (!is_product(product) || product->outputs[0] != id) return false;
      length += graph_[id].shape.back();
      found_.key_products.push_back(product);
      found_.others.push_back(product);
    }
    return length == found_.length &&
           found_.key_products[0]->inputs[0] == found_.key_products[1]->inputs[0];
  }

  // The product that alone reads these weights, of the keys of the next key product.
  Node* match_value_product(ValueId weights) {
    const int64_t count = result(found_.key_products[found_.value_products.size()]).shape.back();
    Node* product = n_.only_reader(weights);
    if (!is_product(product) || product->inputs[0] != weights) return nullptr;
    const Shape& shape = graph_[weights].shape;
    if (shape.back() != count || shape[shape.size() - 2] != found_.rows ||
        outer_size(result(product).shape, result(product).rank() - 2) != found_.heads) {
      return nullptr;
    }
    found_.value_products.push_back(product);
    return product;
  }

  bool match_weighted_sum(ValueId weights) {
    if (found_.key_products.size() == 1) {
      found_.last = match_value_product(weights);
      return found_.last != nullptr;
    }
    n_.only_reader(weights);  // Moves `weights` past any reshapes.
    const std::vector<ValueId> parts = cut_columns(weights);
    if (parts.empty()) return false;
    for (const ValueId part : parts) {
      Node* product = match_value_product(part);
      if (product == nullptr) return false;
      ValueId term = product->outputs[0];
      Node* sum = n_.only_reader(term);
      if (!n_.is_float(sum, Op::ADD) || (found_.last != nullptr && sum != found_.last) ||
          result(sum).shape != result(product).shape || term != product->outputs[0]) {
        return false;
      }
      found_.last = sum;
      found_.others.push_back(product);
    }
    return true;
  }

  // The weights' first columns and their last ones, if those are all that is read of them.
  std::vector<ValueId> cut_columns(ValueId weights) {
    const Shape& shape = graph_[weights].shape;
    if (shape.empty() || shape.back() != found_.length) return {};
    std::vector<ValueId> parts(2, ValueId::kNone);
    for (Node* node : n_.readers(weights)) {
      const bool slices = node->op == Op::SLICE || node->op == Op::STRIDED_SLICE ||
                          node->op == Op::SPLIT || node->op == Op::SPLIT_V;
      const auto boxes = slices ? sliced_boxes(n_.view(*node)) : std::nullopt;
      if (!boxes) return {};
      for (size_t i = 0; i < boxes->size(); ++i) {
        const Box& box = (*boxes)[i];
        const size_t part = box.begin.back() == 0 ? 0 : 1;
        Shape expected = shape;
        expected.back() = result(found_.key_products[part]).shape.back();
        if (parts[part] != ValueId::kNone || box.size != expected ||
            box.begin.back() != (part == 0 ? 0 : found_.length - expected.back()) ||
            std::ranges::any_of(box.step, [](int64_t step) { return step != 1; })) {
          return {};
        }
        parts[part] = node->outputs[i];
      }
      found_.others.push_back(node);
    }
    return std::ranges::count(parts, ValueId::kNone) == 0 ? parts : std::vector<ValueId>();
  }

  const Neighbours& n_;
  const Graph& graph_;
  AttentionPattern found_;
};

}  // namespace

std::optional<AttentionPattern> match_attention(const Neighbours& neighbours, Node& softmax) {
  return Matcher(neighbours).match(softmax);
}

}  // namespace keel::core
