// One sweep over the nodes. An elementwise node joins the open groups that compute its inputs, and
// a group is closed, and takes its place in the new order, as soon as any other node reads from it.
// Open groups thus depend only on nodes that have their place, and merging them can make no cycle.
#include "src/jit/elementwise_fusion.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "src/jit/region_builder.h"

namespace keel::core {
namespace {

// The code for a region of this weight still fits a core's cache of decoded instructions.
constexpr int kMaxWeight = 256;
// Waiting keeps a group's inputs alive, so it is closed after this many nodes that do not join it.
constexpr uint32_t kPatience = 32;
// For the same reason, a group of large tensors takes fewer inputs.
constexpr int64_t kLargeTensor = 1 << 15;
constexpr size_t kMaxLargeInputs = 7;

using GroupId = uint8_t;
constexpr GroupId kNoGroup = UINT8_MAX;

struct Group {
  std::vector<uint32_t> members;  // Empty while the group is not in use.
  int64_t elements = 0;
  int weight = 0;
  size_t inputs = 0;                  // No fewer than its region will have.
  size_t outputs = 0;                 // Its values that a node outside, or still to come, reads.
  std::vector<ValueId> whole_inputs;  // Those that are not broadcast.
};

// Alone, conversions and sums of like bytes belong with the quantized kernels around them.
bool is_worth_a_region_alone(const NodeView& node) {
  const Value& output = node.output();
  const bool adds_bytes = node.op() == Op::ADD && element_bytes(output.type) == 1 &&
                          node.input(0).elements() == node.input(1).elements() &&
                          node.input(0).elements() == output.elements();
  return node.op() != Op::QUANTIZE && node.op() != Op::DEQUANTIZE && !adds_bytes;
}

class Fusion {
 public:
  Fusion(Graph& graph, const PassContext& context)
      : graph_(graph),
        context_(context),
        builder_(graph),
        unread_(graph.values.size()),
        group_of_(graph.values.size(), kNoGroup) {
    for (const ValueId id : graph.outputs) ++unread_[index_of(id)];
    for (const Node& node : graph.nodes) {
      if (node.op == Op::REMOVED) continue;
      for (const ValueId id : node.inputs) {
        if (id != ValueId::kNone) ++unread_[index_of(id)];
      }
    }
    for (size_t id = 0; id < groups_.size(); ++id) unused_.push_back(static_cast<GroupId>(id));
  }

  void run() {
    const auto count = static_cast<uint32_t>(graph_.nodes.size());
    for (uint32_t n = 0; n < count + kPatience; ++n) {
      if (n >= kPatience) close_if_last_member(n - kPatience);
      if (n < count && graph_.nodes[n].op != Op::REMOVED) visit(n);
    }
    std::vector<Node> nodes;
    nodes.reserve(order_.size());
    for (const uint32_t n : order_) nodes.push_back(std::move(graph_.nodes[n]));
    graph_.nodes = std::move(nodes);
  }

 private:
  GroupId group_of(ValueId id) const {
    return id == ValueId::kNone ? kNoGroup : group_of_[index_of(id)];
  }

  void visit(uint32_t n) {
    const Node& node = graph_.nodes[n];
    const int weight = region_weight({graph_, node});
    if (weight == 0 || unread_[index_of(node.outputs[0])] == 0 ||
        !context_.prefers_keel({graph_, node})) {
      for (const ValueId id : node.inputs) close(group_of(id));
      order_.push_back(n);
      return;
    }
    const int64_t elements = graph_[node.outputs[0]].elements();
    const auto has_room = [&](GroupId first, GroupId second) {
      const Group empty;
      const Group& a = first == kNoGroup ? empty : groups_[first];
      const Group& b = groups_[second];
      return b.elements == elements && a.weight + b.weight + weight <= kMaxWeight &&
             a.outputs + b.outputs < kMaxRegionOutputs &&
             a.inputs + b.inputs + node.inputs.size() <=
                 (elements < kLargeTensor ? kMaxRegionInputs : kMaxLargeInputs);
    };

    GroupId home = kNoGroup;
    for (const ValueId id : node.inputs) {
      const GroupId producer = group_of(id);
      if (producer == kNoGroup || producer == home) continue;
      if (has_room(home, producer)) {
        home = merge(home, producer);
      } else {
        close(producer);
      }
    }
    if (home == kNoGroup && is_sibling(node, latest_) && has_room(kNoGroup, latest_))
      home = latest_;
    if (home == kNoGroup) home = open(elements);
    join(home, n, weight);
  }

  // Nodes that read the same tensor share the loads, and the cost of a step.
  bool is_sibling(const Node& node, GroupId id) const {
    return id != kNoGroup && std::ranges::any_of(node.inputs, [&](ValueId input) {
             return std::ranges::count(groups_[id].whole_inputs, input) != 0;
           });
  }

  GroupId open(int64_t elements) {
    const GroupId id = unused_.back();
    unused_.pop_back();
    groups_[id].elements = elements;
    return id;
  }

  void add_whole_input(Group& group, ValueId id) {
    if (std::ranges::count(group.whole_inputs, id) != 0) return;
    group.whole_inputs.push_back(id);
    ++group.inputs;
  }

  void join(GroupId id, uint32_t n, int weight) {
    Group& group = groups_[id];
    const Node& node = graph_.nodes[n];
    for (const ValueId input : node.inputs) {
      if (group_of(input) == id) {
        if (--unread_[index_of(input)] == 0) --group.outputs;
      } else if (const Value& value = graph_[input]; is_scalar_constant(value)) {
        continue;
      } else if (value.elements() == group.elements) {
        add_whole_input(group, input);
      } else {
        ++group.inputs;
      }
    }
    group.members.push_back(n);
    group.weight += weight;
    ++group.outputs;
    group_of_[index_of(node.outputs[0])] = id;
    latest_ = id;
  }

  GroupId merge(GroupId first, GroupId second) {
    if (first == kNoGroup) return second;
    if (groups_[first].members.size() < groups_[second].members.size()) std::swap(first, second);
    Group& into = groups_[first];
    const Group& from = groups_[second];
    into.members.insert(into.members.end(), from.members.begin(), from.members.end());
    into.weight += from.weight;
    into.outputs += from.outputs;
    into.inputs += from.inputs - from.whole_inputs.size();
    for (const ValueId id : from.whole_inputs) add_whole_input(into, id);
    release(second, first);
    return first;
  }

  void release(GroupId id, GroupId heir) {
    Group& group = groups_[id];
    for (const uint32_t n : group.members) group_of_[index_of(graph_.nodes[n].outputs[0])] = heir;
    group.members.clear();
    group.whole_inputs.clear();
    group.weight = 0;
    group.inputs = group.outputs = 0;
    unused_.push_back(id);
  }

  void close_if_last_member(uint32_t n) {
    const Node& node = graph_.nodes[n];
    if (node.op == Op::REMOVED || node.outputs.empty()) return;
    const GroupId id = group_of(node.outputs[0]);
    if (id != kNoGroup && groups_[id].members.back() == n) close(id);
  }

  void close(GroupId id) {
    if (id == kNoGroup) return;
    const std::vector<uint32_t>& members = groups_[id].members;
    Node& last = graph_.nodes[members.back()];
    order_.push_back(members.back());
    const bool is_region = members.size() > 1 || is_worth_a_region_alone({graph_, last});
    for (size_t i = 0; is_region && i < members.size(); ++i) {
      const Node& node = graph_.nodes[members[i]];
      builder_.add(node, unread_[index_of(node.outputs[0])] != 0);
    }
    release(id, kNoGroup);
    if (is_region) last = builder_.finish();
  }

  Graph& graph_;
  const PassContext& context_;
  RegionBuilder builder_;
  std::vector<uint32_t> unread_;  // For each value, the reads from outside its group.
  std::vector<GroupId> group_of_;
  std::array<Group, kPatience + 1> groups_;
  std::vector<GroupId> unused_;
  GroupId latest_ = kNoGroup;
  std::vector<uint32_t> order_;
};

}  // namespace

void fuse_elementwise(Graph& graph, const PassContext& context) { Fusion(graph, context).run(); }

}  // namespace keel::core
