// For passes that spell one node in several.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/function_ref.h"
#include "subgraph_builder/ops/layout.h"
#include "subgraph_builder/ops/slicing.h"

namespace keel::core {

// Appends nodes that share some origins. A method returns the new node's result, and makes a view
// where no element has to move. Each adds values to the graph, which moves the others.
class NodeWriter {
 public:
  NodeWriter(Graph& graph, std::vector<Node>& nodes, Origins origins)
      : graph_(graph), nodes_(nodes), first_(nodes.size()), origins_(std::move(origins)) {}

  // The node needs no outputs or origins.
  ValueId add(Node node, Value result);
  ValueId integers(const Shape& list);

  ValueId reshape(ValueId id, const Shape& shape) { return view(id, shape, 0); }
  ValueId transpose(ValueId id, const Shape& permutation);
  // The box's steps are positive.
  ValueId slice(ValueId id, const Box& box);
  ValueId pad(ValueId id, const Paddings& paddings);
  ValueId concatenate(std::span<const ValueId> parts, size_t axis);

 private:
  ValueId view(ValueId id, const Shape& shape, int64_t offset);

  Graph& graph_;
  std::vector<Node>& nodes_;
  size_t first_;
  Origins origins_;
};

// The second operand of a PAD.
Value paddings_constant(const Paddings& paddings);

// Replaces each node for which `spell` writes any. The last of those then gives the node's output.
void respell_nodes(Graph& graph, FunctionRef<void(const Node&, NodeWriter&)> spell);

}  // namespace keel::core
