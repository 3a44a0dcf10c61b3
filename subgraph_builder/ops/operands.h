// Checks that the families of data movement share.
#pragma once

#include <cstddef>
#include <string_view>

#include "subgraph_builder/ops/definition.h"

namespace keel::core {

// Input `index`, which must have the type of output 0: what the operator takes its elements from.
const Value& moved_input(const NodeView& node, size_t index = 0);

// Input `index`, which must hold integers.
const Value& index_input(const NodeView& node, size_t index, std::string_view what);

// Requires one element of the output's type, such as the value to pad with.
void require_element(const NodeView& node, size_t index, std::string_view what);

// The contents of input `index`, which must have `count` integers.
Shape integer_list(const NodeView& node, size_t index, size_t count, std::string_view what);

// The axes counted from the front. Throws for one that is out of range or repeated.
Shape distinct_axes(const Shape& axes, size_t rank);

// The dimensions from `first` up to `last`, or up to the end.
Shape dimensions(const Shape& shape, size_t first, size_t last = SIZE_MAX);
Shape joined(Shape front, const Shape& back);

}  // namespace keel::core
