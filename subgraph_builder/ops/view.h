#pragma once

#include <cstdint>

#include "subgraph_builder/ops/definition.h"

namespace keel::core {

// Op::VIEW: the output is the input's elements from `offset` on. Passes make it of reshapes and
// contiguous slices. The memory planner usually lets both share memory; otherwise it is a copy.
struct ViewAttributes {
  int64_t offset = 0;

  bool operator==(const ViewAttributes&) const = default;
};

Node make_view(ValueId input, ValueId output, int64_t offset = 0);

// Whether the node's output has the very bytes of its first input.
bool only_reshapes(const NodeView& node);

void define_view_operator(OpTable& table);

}  // namespace keel::core
