#include "subgraph_builder/rows/unread_rows.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "subgraph_builder/ops/registry.h"
#include "subgraph_builder/rows/shortener.h"

namespace keel::core {
namespace {

// Below this, the slices that the other operands need cost what is saved.
constexpr uint64_t kFewestFlops = uint64_t{1} << 15;
constexpr uint32_t kNoRegion = UINT32_MAX;

// A slice, and with it the nodes that only it reads.
struct Region {
  uint32_t slice;
  size_t dimension;
  int64_t begin;
  int64_t count;
  uint64_t product_flops = 0;
};

// What all the readers of a value, so far, need of it.
struct Need {
  enum class Kind : uint8_t { kNothing, kRows, kAll };

  Kind kind = Kind::kNothing;
  uint32_t region = kNoRegion;
  Axis axis{};

  bool operator==(const Need&) const = default;
  void merge(const Need& other) {
    *this = kind == Kind::kNothing || *this == other ? other : Need{Kind::kAll};
  }
};

bool is_product(Op op) {
  return op == Op::FULLY_CONNECTED || op == Op::BATCH_MATMUL || op == Op::CONV_2D;
}

class UnreadRows {
 public:
  explicit UnreadRows(const Graph& graph)
      : graph_(graph), needs_(graph.values.size()), members_(graph.nodes.size(), kNoRegion) {
    for (const ValueId id : graph.outputs) needs_[index_of(id)].kind = Need::Kind::kAll;
    for (auto n = static_cast<uint32_t>(graph.nodes.size()); n-- > 0;) {
      if (!join_region(n) && !begin_region(n)) need_inputs_whole(graph.nodes[n], 0);
    }
  }

  bool gains() const { return std::ranges::any_of(regions_, is_worthwhile); }

  Graph rewrite() const {
    Shortener writer(graph_);
    for (uint32_t n = 0; n < graph_.nodes.size(); ++n) {
      const Node& node = graph_.nodes[n];
      if (members_[n] == kNoRegion || !is_worthwhile(regions_[members_[n]])) {
        writer.add(node, node.inputs);
      } else if (const Region& region = regions_[members_[n]]; region.slice == n) {
        Box box = copied_box({graph_, node}).value_or(Box{});
        box.begin[region.dimension] = 0;
        writer.add_slice(node.inputs[0], box, node.outputs[0], node.origins);
      } else {
        add_member(writer, node, region);
      }
    }
    return std::move(writer.graph());
  }

 private:
  static bool is_worthwhile(const Region& region) { return region.product_flops >= kFewestFlops; }

  void need_inputs_whole(const Node& node, size_t first) {
    for (size_t i = first; i < node.inputs.size(); ++i) {
      if (node.inputs[i] != ValueId::kNone) needs_[index_of(node.inputs[i])] = {Need::Kind::kAll};
    }
  }

  bool begin_region(uint32_t n) {
    const NodeView node(graph_, graph_.nodes[n]);
    const std::optional<Box> box = copied_box(node);
    for (size_t d = 0; box && d + 1 < box->size.size(); ++d) {
      const Shape& shape = node.input(0).shape;
      if (box->step[d] != 1 || 2 * box->size[d] > shape[d]) continue;
      members_[n] = static_cast<uint32_t>(regions_.size());
      regions_.push_back({n, d, box->begin[d], box->size[d]});
      needs_[index_of(node.node().inputs[0])].merge(
          {Need::Kind::kRows, members_[n], {inner_size(shape, d), shape[d]}});
      need_inputs_whole(node.node(), 1);
      return true;
    }
    return false;
  }

  // The axis of each input, if it has one. Nothing unless the node computes these rows apart.
  std::optional<std::vector<Axes>> input_axes(const Node& node, Axis rows) const {
    const AxisLinks links({graph_, node});
    std::vector<Axes> all;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      std::optional<Axes> axes = links.backward(i, {rows});
      if (!axes) return std::nullopt;
      all.push_back(std::move(*axes));
    }
    return all;
  }

  bool join_region(uint32_t n) {
    const Node& node = graph_.nodes[n];
    if (node.outputs.size() != 1 || node.inputs.empty()) return false;
    const Need need = needs_[index_of(node.outputs[0])];
    const auto axes = need.kind == Need::Kind::kRows ? input_axes(node, need.axis) : std::nullopt;
    if (!axes) return false;
    members_[n] = need.region;
    if (is_product(node.op)) regions_[need.region].product_flops += count_flops({graph_, node});
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] == ValueId::kNone) continue;
      needs_[index_of(node.inputs[i])].merge(
          (*axes)[i].empty() ? Need{Need::Kind::kAll}
                             : Need{Need::Kind::kRows, need.region, (*axes)[i][0]});
    }
    return true;
  }

  void add_member(Shortener& writer, const Node& node, const Region& region) const {
    const Axis rows = needs_[index_of(node.outputs[0])].axis;
    const std::vector<Axes> axes = input_axes(node, rows).value_or(std::vector<Axes>());
    auto inputs = node.inputs;
    for (size_t i = 0; i < axes.size(); ++i) {
      if (axes[i].empty() || writer.graph()[inputs[i]].shape != graph_[inputs[i]].shape) continue;
      const Value& whole = graph_[inputs[i]];
      const Shape parts = around(whole.shape, {}, 0, axes[i][0]);
      const ValueId part =
          writer.graph().add(whole.like(shortened(whole.shape, axes[i], region.count)));
      writer.add_slice(writer.reshape(inputs[i], parts),
                       {{0, region.begin, 0}, {parts[0], region.count, parts[2]}, {1, 1, 1}}, part,
                       graph_.nodes[region.slice].origins);
      inputs[i] = part;
    }
    writer.shorten(node.outputs[0], {rows}, region.count);
    writer.add(node, inputs);
  }

  const Graph& graph_;
  std::vector<Need> needs_;        // By value.
  std::vector<uint32_t> members_;  // By node: its region.
  std::vector<Region> regions_;
};

}  // namespace

void skip_unread_rows(Graph& graph, const PassContext& /*context*/) {
  if (std::ranges::none_of(graph.nodes, is_product, &Node::op)) return;
  if (const UnreadRows rows(graph); rows.gains()) graph = rows.rewrite();
}

}  // namespace keel::core
