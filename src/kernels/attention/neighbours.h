// Walking from node to node and replacing them, for the fusions of this folder.
#pragma once

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "src/kernels/attention/fused_nodes.h"
#include "subgraph_builder/graph/use_def.h"
#include "subgraph_builder/passes/pass.h"

namespace keel::core {

// Whether the node has only float32 operands, none of them empty, and no activation.
bool is_all_float(const NodeView& node);

// The number that every element of a float32 constant is.
std::optional<float> uniform_constant(const Value& value);

struct Scaling {
  ValueId operand;
  float factor;
};

// A negation, or a product or quotient by one constant of moderate size, which may move without
// overflow.
std::optional<Scaling> as_scaling(const NodeView& node);

struct Operand {
  ValueId value;
  StridedMatrices matrices;
};

// Each operand is followed only so far.
inline constexpr int kLongestTrail = 12;
// Each matrix has an offset of its own.
inline constexpr int64_t kMostMatrices = 1 << 16;

// Knows the graph as it was when a pass began, and what the pass's new nodes read. Its functions
// give null where there is no such node.
class Neighbours {
 public:
  explicit Neighbours(Graph& graph)
      : graph_(graph), uses_(graph), newly_read_(graph.values.size()) {}

  Graph& graph() const { return graph_; }
  NodeView view(const Node& node) const { return {graph_, node}; }

  // Whether one node alone needs the value.
  bool is_private(ValueId id) const { return sole_reader(id) != nullptr; }
  // All the nodes that need the value. None if the graph or a new node needs it too.
  std::vector<Node*> readers(ValueId id) const;

  Node* writer(ValueId id) const { return at(uses_.producer(id)); }
  // The node that makes the value for one reader alone, through reshapes.
  Node* only_writer(ValueId id) const;
  // The one node that reads the value, through reshapes. `id` becomes what it reads.
  Node* only_reader(ValueId& id) const;
  ValueId before_reshapes(ValueId id) const;

  // Whether there is a node, of that operator and all float.
  bool is_float(const Node* node, Op op) const {
    return node != nullptr && node->op == op && is_all_float(view(*node));
  }

  // Follows an operand back to the earliest tensor in which a kernel can read it, and adds the
  // nodes on the way to `passed`. With a `scale` to multiply, it passes scalings too.
  Operand follow(Operand operand, bool (*is_readable)(const StridedMatrices&), float* scale,
                 std::vector<Node*>& passed) const;

  // Puts a fused node in the place of `last`. It stands for that, and for those of `passed` that
  // nothing else turns out to need.
  void replace(Node& last, Node fused, std::span<Node* const> passed);
  // Removes those. No node may be used afterwards.
  void finish(const PassContext& context);

 private:
  Node* at(uint32_t index) const {
    return index != UseDef::kNoNode ? &graph_.nodes[index] : nullptr;
  }
  Node* sole_reader(ValueId id) const {
    return newly_read_[index_of(id)] ? nullptr : at(uses_.sole_consumer(id));
  }
  bool is_reshape(const Node* node) const;

  Graph& graph_;
  UseDef uses_;
  std::vector<bool> newly_read_;                 // By value.
  std::vector<std::pair<Node*, Node*>> passed_;  // Each after the fused node that passed it.
};

}  // namespace keel::core
