#include "subgraph_builder/passes/node_writer.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "subgraph_builder/ops/view.h"

namespace keel::core {

ValueId NodeWriter::add(Node node, Value result) {
  validate_shape(result.type, result.shape);
  node.outputs = {graph_.add(std::move(result))};
  node.origins = origins_;
  return nodes_.emplace_back(std::move(node)).outputs[0];
}

ValueId NodeWriter::integers(const Shape& list) {
  return graph_.add(small_constant(DType::kInt64, {std::ssize(list)}, list.data()));
}

ValueId NodeWriter::view(ValueId id, const Shape& shape, int64_t offset) {
  // Fusions look through one view, so two in a row become one.
  if (nodes_.size() > first_ && nodes_.back().op == Op::VIEW && nodes_.back().outputs[0] == id) {
    offset += nodes_.back().attributes.get<ViewAttributes>().offset;
    id = nodes_.back().inputs[0];
  }
  const ValueId result = graph_.add(graph_[id].like(shape));
  nodes_.push_back(make_view(id, result, offset));
  return result;
}

ValueId NodeWriter::transpose(ValueId id, const Shape& permutation) {
  Shape shape;
  Shape moved;
  for (const int64_t axis : permutation) {
    shape.push_back(graph_[id].shape[axis]);
    if (shape.back() != 1) moved.push_back(axis);
  }
  if (std::ranges::is_sorted(moved)) return reshape(id, shape);
  const ValueId axes = integers(permutation);
  return add({.op = Op::TRANSPOSE, .inputs = {id, axes}}, graph_[id].like(shape));
}

ValueId NodeWriter::slice(ValueId id, const Box& box) {
  if (const std::optional<int64_t> offset = contiguous_offset(box, graph_[id].shape)) {
    return view(id, box.size, *offset);
  }
  Shape end = box.begin;
  for (size_t i = 0; i < end.size(); ++i) end[i] += (box.size[i] - 1) * box.step[i] + 1;
  Node node{.op = Op::STRIDED_SLICE,
            .inputs = {id, integers(box.begin), integers(end), integers(box.step)},
            .attributes = StridedSliceAttributes{}};
  return add(std::move(node), graph_[id].like(box.size));
}

ValueId NodeWriter::pad(ValueId id, const Paddings& paddings) {
  const Shape shape = spread_shape(graph_[id].shape, {paddings, Shape(graph_[id].rank(), 1)});
  if (shape == graph_[id].shape) return id;
  const ValueId margins = graph_.add(paddings_constant(paddings));
  return add({.op = Op::PAD, .inputs = {id, margins}}, graph_[id].like(shape));
}

ValueId NodeWriter::concatenate(std::span<const ValueId> parts, size_t axis) {
  if (parts.size() == 1) return parts[0];
  Node node{.op = Op::CONCATENATION, .attributes = JoinAttributes{static_cast<int64_t>(axis)}};
  node.inputs.extend(parts);
  Shape shape = graph_[parts[0]].shape;
  for (const ValueId id : parts.subspan(1)) shape[axis] += graph_[id].shape[axis];
  return add(std::move(node), graph_[parts[0]].like(shape));
}

Value paddings_constant(const Paddings& paddings) {
  Shape pairs;
  for (size_t axis = 0; axis < paddings.before.size(); ++axis) {
    pairs.extend(Shape{paddings.before[axis], paddings.after[axis]});
  }
  return small_constant(DType::kInt64, {std::ssize(paddings.before), 2}, pairs.data());
}

void respell_nodes(Graph& graph, FunctionRef<void(const Node&, NodeWriter&)> spell) {
  std::vector<Node> nodes;
  nodes.reserve(graph.nodes.size());
  for (Node& node : graph.nodes) {
    const size_t first = nodes.size();
    NodeWriter writer(graph, nodes, node.origins);
    spell(node, writer);
    if (nodes.size() == first) {
      nodes.push_back(std::move(node));
      continue;
    }
    nodes.back().outputs = node.outputs;
    // A view that a later one has bypassed may have no reader.
    std::vector<ValueId> read(node.outputs.begin(), node.outputs.end());
    for (size_t index = nodes.size(); index-- > first;) {
      if (std::ranges::count(read, nodes[index].outputs[0]) == 0) nodes[index] = {};
      read.insert(read.end(), nodes[index].inputs.begin(), nodes[index].inputs.end());
    }
  }
  graph.nodes = std::move(nodes);
}

}  // namespace keel::core
