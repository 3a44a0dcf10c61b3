#include "subgraph_builder/ops/operands.h"

#include <algorithm>

namespace keel::core {

const Value& moved_input(const NodeView& node, size_t index) {
  const Value& input = node.input(index);
  require_same_type(input, node.output());
  return input;
}

const Value& index_input(const NodeView& node, size_t index, std::string_view what) {
  require_type(node.input(index), kIntegerTypes, what);
  return node.input(index);
}

void require_element(const NodeView& node, size_t index, std::string_view what) {
  const Value& value = moved_input(node, index);
  require(value.elements() == 1, what, " must be one element, but is ", value);
}

Shape integer_list(const NodeView& node, size_t index, size_t count, std::string_view what) {
  require(node.input(index).elements() == static_cast<int64_t>(count), what, " must have ", count,
          " elements, but is ", node.input(index));
  return node.integers(index);
}

Shape distinct_axes(const Shape& axes, size_t rank) {
  Shape result;
  for (const int64_t given : axes) {
    const auto axis = static_cast<int64_t>(normalize_axis(given, rank));
    require(std::ranges::find(result, axis) == result.end(), "axis ", axis, " is repeated in ",
            axes);
    result.push_back(axis);
  }
  return result;
}

Shape dimensions(const Shape& shape, size_t first, size_t last) {
  last = std::min(last, shape.size());
  return Shape(shape.begin() + std::min(first, last), shape.begin() + last);
}

Shape joined(Shape front, const Shape& back) {
  front.extend(back);
  return front;
}

}  // namespace keel::core
