#include "subgraph_builder/rows/shortener.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "subgraph_builder/ops/view.h"

namespace keel::core {

Shape shortened(Shape shape, const Axes& axes, int64_t count) {
  const Shape whole = shape;
  for (const Axis axis : axes) {
    const std::optional<AxisPlace> place = locate(whole, axis);
    if (!place) fail(KEEL_INTERNAL_ERROR, "an axis lies in no dimension of ", whole);
    shape[place->dimension] = shape[place->dimension] / axis.length * count;
  }
  return shape;
}

Shape around(const Shape& shape, const Axes& axes, int64_t count, Axis axis) {
  Shape parts{product(shape) / axis.stride / axis.length, axis.length, axis.stride};
  for (const Axis other : axes) {
    int64_t& part = parts[other > axis ? 0 : other == axis ? 1 : 2];
    part = part / other.length * count;
  }
  return parts;
}

Shortener::Shortener(const Graph& whole)
    : whole_(whole),
      graph_{.values = whole.values, .inputs = whole.inputs, .outputs = whole.outputs} {
  graph_.nodes.reserve(whole.nodes.size());
}

void Shortener::shorten(ValueId id, const Axes& axes, int64_t count) {
  graph_[id].shape = shortened(whole_[id].shape, axes, count);
}

void Shortener::add(const Node& node, std::span<const ValueId> inputs) {
  const auto keeps_shape = [&](ValueId before, ValueId after) {
    return before == ValueId::kNone || whole_[before].shape == graph_[after].shape;
  };
  Node copy = node;
  std::ranges::copy(inputs, copy.inputs.begin());
  if (std::ranges::equal(node.inputs, inputs, keeps_shape) &&
      std::ranges::equal(node.outputs, node.outputs, keeps_shape)) {
    graph_.nodes.push_back(std::move(copy));
    return;
  }
  // These operators spell out lengths in their operands.
  const NodeView view(whole_, node);
  const Shape input = graph_[inputs[0]].shape;
  Shape output = graph_[node.outputs[0]].shape;
  if (std::optional<Box> box = copied_box(view)) {
    for (size_t d = 0; d < input.size(); ++d) {
      if (box->size[d] == view.input(0).shape[d]) box->size[d] = input[d];
    }
    return add_slice(inputs[0], *box, node.outputs[0], node.origins);
  }
  if (only_reshapes(view)) {
    copy = make_view(inputs[0], node.outputs[0]);
  } else if (node.op == Op::BROADCAST_TO) {
    copy.inputs[1] = integers(output);
  } else if (node.op == Op::TILE) {
    for (size_t d = 0; d < input.size(); ++d) output[d] /= input[d];
    copy.inputs[1] = integers(output);
  }
  graph_.nodes.push_back(std::move(copy));
}

void Shortener::add_slice(ValueId input, const Box& box, ValueId output, const Origins& origins) {
  Shape end = box.begin;
  for (size_t d = 0; d < end.size(); ++d) end[d] += (box.size[d] - 1) * box.step[d] + 1;
  const bool keeps_rank = box.size == graph_[output].shape;
  const ValueId part = keeps_rank ? output : graph_.add(graph_[output].like(box.size));
  graph_.nodes.push_back({.op = Op::STRIDED_SLICE,
                          .inputs = {input, integers(box.begin), integers(end), integers(box.step)},
                          .outputs = {part},
                          .origins = origins,
                          .attributes = StridedSliceAttributes{}});
  if (!keeps_rank) graph_.nodes.push_back(make_view(part, output));
}

ValueId Shortener::apply(Op op, std::initializer_list<ValueId> inputs, Shape shape,
                         Attributes attributes) {
  const ValueId output = graph_.add(graph_[*inputs.begin()].like(std::move(shape)));
  graph_.nodes.push_back(
      {.op = op, .inputs = inputs, .outputs = {output}, .attributes = std::move(attributes)});
  return output;
}

ValueId Shortener::reshape(ValueId input, Shape shape) {
  if (graph_[input].shape == shape) return input;
  Value reshaped = graph_[input];
  reshaped.shape = std::move(shape);
  // Passes and kernels then still see a constant.
  if (reshaped.is_constant()) return graph_.add(std::move(reshaped));
  const ValueId output = graph_.add(reshaped.like(reshaped.shape));
  graph_.nodes.push_back(make_view(input, output));
  return output;
}

ValueId Shortener::integers(const Shape& numbers, Shape shape) {
  const std::vector<int32_t> stored(numbers.begin(), numbers.end());
  return graph_.add(small_constant(DType::kInt32, std::move(shape), stored.data()));
}

}  // namespace keel::core
