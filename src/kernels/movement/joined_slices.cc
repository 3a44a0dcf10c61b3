#include "src/kernels/movement/joined_slices.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "subgraph_builder/graph/use_def.h"
#include "subgraph_builder/ops/slicing.h"

namespace keel::core {
namespace {

// Whether it copies stored numbers, and its parts cannot be written in their places instead.
bool interleaves(const NodeView& join) {
  const Value& output = join.output();
  const size_t axis = normalize_axis(join.attributes<JoinAttributes>().axis, output.rank());
  return outer_size(output.shape, axis) > 1 && !has_empty_input(join) &&
         element_bytes(output.type) != 0 && output.type != DType::kString &&
         join.activation().is_identity() &&
         std::ranges::all_of(join.node().inputs,
                             [&](ValueId id) { return same_encoding(join.graph()[id], output); });
}

// Where a part lies in the input of the slice that makes it.
std::optional<Box> source_box(const Graph& graph, const UseDef& uses, ValueId part) {
  const uint32_t producer = uses.producer(part);
  if (producer == UseDef::kNoNode || uses.sole_consumer(part) == UseDef::kNoNode)
    return std::nullopt;
  const NodeView slice(graph, graph.nodes[producer]);
  if (slice.op() != Op::SLICE && slice.op() != Op::STRIDED_SLICE) return std::nullopt;
  const auto boxes = sliced_boxes(slice);
  if (!boxes || boxes->front().size != slice.output().shape) return std::nullopt;
  return boxes->front();
}

void take_slices(Graph& graph, const UseDef& uses, Node& join) {
  const Shape& shape = graph[join.outputs[0]].shape;
  const size_t axis = normalize_axis(join.attributes.get<JoinAttributes>().axis, shape.size());
  const Shape to = row_major_strides(shape);
  JoinedSlices details;
  int64_t start = 0;
  for (ValueId& id : join.inputs) {
    Box box{Shape(shape.size(), 0), graph[id].shape, Shape(shape.size(), 1)};
    if (const std::optional<Box> cut = source_box(graph, uses, id)) {
      Node& slice = graph.nodes[uses.producer(id)];
      box = *cut;
      id = slice.inputs[0];
      absorb(join, slice);
    }
    const Shape from = row_major_strides(graph[id].shape);
    CopyLoops loops{.to = start * to[axis]};
    for (size_t i = 0; i < shape.size(); ++i) {
      loops.axes.push_back({box.size[i], box.size[i] > 1 ? from[i] * box.step[i] : 0, to[i]});
      loops.from += box.begin[i] * from[i];
    }
    details.copies.push_back({.input = details.copies.size(), .loops = std::move(loops)});
    start += box.size[axis];
  }
  join.op = Op::FUSED;
  join.attributes = fused("joined slices", 0, std::move(details));
}

}  // namespace

void join_slices(Graph& graph, const PassContext& /*context*/) {
  std::optional<UseDef> uses;  // Most graphs never need it.
  for (Node& node : graph.nodes) {
    if (node.op != Op::CONCATENATION || !interleaves({graph, node})) continue;
    if (!uses) uses.emplace(graph);
    const auto is_cut = [&](ValueId id) { return source_box(graph, *uses, id).has_value(); };
    if (std::ranges::any_of(node.inputs, is_cut)) take_slices(graph, *uses, node);
  }
}

}  // namespace keel::core
