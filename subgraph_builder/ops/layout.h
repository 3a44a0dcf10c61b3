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

  bool operator==(const Paddings&) const = default;
};

// For PAD, PADV2 and MIRROR_PAD.
Paddings paddings_of(const NodeView& node);

// DEPTH_TO_SPACE and SPACE_TO_DEPTH
struct BlockAttributes {
  int64_t block_size = 1;

  bool operator==(const BlockAttributes&) const = default;
};

struct MirrorPadAttributes {
  bool repeats_edge = false;  // SYMMETRIC rather than REFLECT.

  bool operator==(const MirrorPadAttributes&) const = default;
};

// For SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND, with one entry for each spatial axis.
struct SpatialBlocks {
  Shape size;
  Paddings margins;  // Added by the first operator, cropped by the second.
};

SpatialBlocks spatial_blocks(const NodeView& node);

// A padding that may be negative, and may go between the elements too.
struct Spread {
  Paddings edges;
  Shape step;  // From one element of the input to the next.

  bool operator==(const Spread&) const = default;
};

// For DILATE and STABLEHLO_PAD.
Spread spread_of(const NodeView& node);
Shape spread_shape(const Shape& input, const Spread& spread);

// For REVERSE_V2: without repeats, and none is negative.
Shape reversed_axes(const NodeView& node);

struct ReverseSequenceAttributes {
  int64_t sequence_axis = 0;
  int64_t batch_axis = 0;

  bool operator==(const ReverseSequenceAttributes&) const = default;
};

void define_layout_operators(OpTable& table);

}  // namespace keel::core
