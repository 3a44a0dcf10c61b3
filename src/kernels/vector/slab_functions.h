// Reductions of one contiguous piece of a tensor, in the best instructions that the processor has.
#pragma once

#include <cstdint>

#include "subgraph_builder/graph/dtype.h"
#include "subgraph_builder/graph/op.h"

namespace keel::core {

// Term `t` of result `r` is element `t * width + r` of `data`; or, if `width` is 1, element
// `r * spacing + t`. There is at least one term, and they count as they are stored.
struct SlabPart {
  const void* data;
  int64_t terms;
  int64_t width;
  int64_t spacing;
  int64_t results;
};

// Sums of bytes have 16 bits, so unless `width` is 1 there are at most 256 terms.
// Both may write their results up to the next multiple of 32.
using SlabFold = void (*)(const SlabPart& part, float* results);
using SlabSearch = void (*)(const SlabPart& part, int32_t* terms);

// For SUM, REDUCE_MAX and REDUCE_MIN, and for ARG_MAX and ARG_MIN. Null for a type that has none.
SlabFold find_slab_fold(Op op, DType type);
SlabSearch find_slab_search(Op op, DType type);

}  // namespace keel::core
