// Operators that take parts of a tensor, or join tensors.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "subgraph_builder/ops/definition.h"

namespace keel::core {

// A strided box within a tensor, with one entry for each of that tensor's axes.
struct Box {
  Shape begin;
  Shape size;
  Shape step;  // May be negative.
};

// For SLICE, STRIDED_SLICE, SPLIT, SPLIT_V and UNPACK: which input is cut.
size_t sliced_input(Op op);
// For the same operators: the box that each output copies, or nothing if only a run can tell.
std::optional<std::vector<Box>> sliced_boxes(const NodeView& node);

// CONCATENATION and PACK. For both, the axis is one of the output's and may be negative.
struct JoinAttributes {
  int64_t axis = 0;

  bool operator==(const JoinAttributes&) const = default;
};

void define_slicing_operators(OpTable& table);

}  // namespace keel::core
