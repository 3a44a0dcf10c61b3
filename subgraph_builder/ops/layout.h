// Operators that rearrange or pad a tensor.
#pragma once

#include <cstdint>

#include "subgraph_builder/ops/definition.h"

namespace keel::core {

// For TRANSPOSE: output axis i is input axis permutation[i]. None is negative.
Shape transpose_permutation(const NodeView& node);

struct Paddings {
  Shape before;
  Shape after;
};

// For PAD, PADV2 and MIRROR_PAD.
Paddings paddings_of(const NodeView& node);

// DEPTH_TO_SPACE and SPACE_TO_DEPTH
struct BlockAttributes {
  int64_t block_size = 1;

  bool operator==(const BlockAttributes&) const = default;
};

void define_layout_operators(OpTable& table);

}  // namespace keel::core
