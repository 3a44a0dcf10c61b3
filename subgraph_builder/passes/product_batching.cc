#include "subgraph_builder/passes/product_batching.h"

#include <algorithm>
#include <optional>
#include <unordered_map>
#include <vector>

#include "subgraph_builder/graph/use_def.h"
#include "subgraph_builder/ops/matmul.h"
#include "subgraph_builder/ops/slicing.h"
#include "subgraph_builder/ops/view.h"
#include "subgraph_builder/passes/layer_precisions.h"

namespace keel::core {
namespace {

// A product of more rows than this already reuses its weights well.
constexpr int64_t kMostRows = 16;

using Group = std::vector<uint32_t>;

bool is_candidate(const NodeView& node) {
  if (node.op() != Op::FULLY_CONNECTED || node.output_count() != 1) return false;
  const Value& weights = node.input(1);
  const auto is_plain = [](const Value& value) {
    return !value.is_quantized() || value.is_per_tensor();
  };
  return weights.is_constant() && weights.rank() == 2 && weights.elements() != 0 &&
         (!node.has_input(2) || node.input(2).is_constant()) && is_plain(node.input(0)) &&
         is_plain(node.output()) && node.input(0).elements() != 0 &&
         node.input(0).elements() <= kMostRows * weights.shape[1] &&
         !node.attributes<FullyConnectedAttributes>().shuffled_weights;
}

bool can_share(const NodeView& a, const NodeView& b) {
  const auto same_constant = [&](size_t i) {
    if (!a.has_input(i) || !b.has_input(i)) return a.has_input(i) == b.has_input(i);
    return a.input(i).constant->identity == b.input(i).constant->identity &&
           a.input(i).shape == b.input(i).shape && same_encoding(a.input(i), b.input(i));
  };
  return same_constant(1) && same_constant(2) && a.activation() == b.activation() &&
         same_encoding(a.input(0), b.input(0)) && same_encoding(a.output(), b.output());
}

Digest digest_of_precision(const Node& node, const Optimizations& optimizations) {
  const auto [precision, balance] = precision_of(node, optimizations);
  return balance != nullptr ? digest_of(precision, balance->offsets, balance->factors)
                            : digest_of(precision);
}

// Products with equally many products on their longest path from the inputs cannot depend on each
// other, and merging them cannot make a cycle.
std::vector<Group> find_groups(const Graph& graph, const Optimizations& optimizations) {
  std::vector<uint32_t> depths(graph.values.size());
  std::unordered_map<Digest, Group, Digest::Hash> by_key;
  for (uint32_t n = 0; n < graph.nodes.size(); ++n) {
    const NodeView node(graph, graph.nodes[n]);
    uint32_t depth = 0;
    for (const ValueId id : node.node().inputs) {
      if (id != ValueId::kNone) depth = std::max(depth, depths[index_of(id)]);
    }
    if (is_candidate(node)) {
      const Digest bias = node.has_input(2) ? node.input(2).constant->identity : Digest{};
      Group& group = by_key[node.input(1).constant->identity.with(
          bias, ++depth, digest_of_precision(node.node(), optimizations))];
      if (group.empty() || can_share({graph, graph.nodes[group[0]]}, node)) group.push_back(n);
    }
    for (const ValueId id : node.node().outputs) depths[index_of(id)] = depth;
  }
  std::vector<Group> groups;
  for (auto& [key, group] : by_key) {
    if (group.size() > 1) groups.push_back(std::move(group));
  }
  std::ranges::sort(groups);
  return groups;
}

class GroupMerger {
 public:
  explicit GroupMerger(Graph& graph) : graph_(graph), uses_(graph) {}

  // The new nodes go to the end, and each member becomes a view of the merged product.
  void merge(Group group) {
    Node product = graph_.nodes[group[0]];
    const Shape weights = graph_[product.inputs[1]].shape;
    int64_t elements = 0;
    for (const uint32_t n : group) elements += graph_[input_of(n)].elements();
    const int64_t rows = elements / weights[1];
    product.inputs[0] = stack_inputs(group, {rows, weights[1]});
    product.outputs[0] = graph_.add(graph_[product.outputs[0]].like({rows, weights[0]}));
    product.attributes = FullyConnectedAttributes{};
    product.origins.clear();
    int64_t offset = 0;
    for (const uint32_t n : group) {
      const ValueId output = graph_.nodes[n].outputs[0];
      product.origins.extend(graph_.nodes[n].origins);
      graph_.nodes[n] = make_view(product.outputs[0], output, offset);
      offset += graph_[output].elements();
    }
    graph_.nodes.push_back(std::move(product));
  }

 private:
  struct Position {
    ValueId base;
    int64_t offset;
  };

  ValueId input_of(uint32_t node) const { return graph_.nodes[node].inputs[0]; }

  Position range_of(ValueId id) const {
    const uint32_t producer = uses_.producer(id);
    if (producer == UseDef::kNoNode || graph_.nodes[producer].op != Op::VIEW) return {id, 0};
    const Node& view = graph_.nodes[producer];
    return {view.inputs[0], view.attributes.get<ViewAttributes>().offset};
  }

  // The steps of a sequence are views that tile one tensor, in some order. Sorts `group` if so.
  std::optional<Position> as_one_range(Group& group) const {
    Group sorted = group;
    std::ranges::stable_sort(sorted, {}, [&](uint32_t n) { return range_of(input_of(n)).offset; });
    const Position first = range_of(input_of(sorted[0]));
    int64_t next = first.offset;
    for (const uint32_t n : sorted) {
      const Position range = range_of(input_of(n));
      if (range.base != first.base || range.offset != next) return std::nullopt;
      next += graph_[input_of(n)].elements();
    }
    group = std::move(sorted);
    return first;
  }

  ValueId stack_inputs(Group& group, const Shape& shape) {
    const ValueId stacked = graph_.add(graph_[input_of(group[0])].like(shape));
    if (const std::optional<Position> range = as_one_range(group)) {
      graph_.nodes.push_back(make_view(range->base, stacked, range->offset));
      return stacked;
    }
    Node join{.op = Op::CONCATENATION, .outputs = {stacked}, .attributes = JoinAttributes{}};
    for (const uint32_t n : group) {
      const ValueId input = input_of(n);
      join.inputs.push_back(
          graph_.add(graph_[input].like({graph_[input].elements() / shape[1], shape[1]})));
      graph_.nodes.push_back(make_view(input, join.inputs.back()));
    }
    graph_.nodes.push_back(std::move(join));
    return stacked;
  }

  Graph& graph_;
  UseDef uses_;
};

// Keeps the order, except that a node is preceded by whatever it needs from later in the list.
void restore_order(Graph& graph) {
  const UseDef uses(graph);
  std::vector<Node> ordered;
  ordered.reserve(graph.nodes.size());
  std::vector<bool> seen(graph.nodes.size());
  std::vector<std::pair<uint32_t, uint32_t>> stack;  // A node, and its next input to look at.
  const auto visit = [&](uint32_t node) {
    if (node == UseDef::kNoNode || seen[node]) return;
    seen[node] = true;
    stack.emplace_back(node, 0);
  };
  for (uint32_t n = 0; n < graph.nodes.size(); ++n) {
    for (visit(n); !stack.empty();) {
      Node& node = graph.nodes[stack.back().first];
      const uint32_t next = stack.back().second++;
      if (next == node.inputs.size()) {
        ordered.push_back(std::move(node));
        stack.pop_back();
      } else if (node.inputs[next] != ValueId::kNone) {
        visit(uses.producer(node.inputs[next]));
      }
    }
  }
  graph.nodes = std::move(ordered);
}

}  // namespace

void batch_products(Graph& graph, const PassContext& context) {
  std::vector<Group> groups = find_groups(graph, context.optimizations);
  if (groups.empty()) return;
  GroupMerger merger(graph);
  for (Group& group : groups) merger.merge(std::move(group));
  restore_order(graph);
}

}  // namespace keel::core
