// New constants from the weights of a convolution, for passes that give it another form.
#pragma once

#include <cstddef>
#include <cstdint>

#include "subgraph_builder/passes/pass.h"

namespace keel::core {

// Whether the weights are a constant of whole bytes, with one stored number for all their zeros.
bool can_rearrange(const Value& filter);

// Copies `count` weights from one filter to another. Positions and steps count elements.
struct WeightRun {
  int64_t from;
  int64_t to;
  int64_t count;
  int64_t from_step = 1;
  int64_t to_step = 1;
};
using CopyWeights = FunctionRef<void(const WeightRun&)>;

// A filter of `shape`, with the quantization of the old one, and zeros wherever `arrange` copies
// nothing. `arrangement` must tell apart all the ways in which one filter comes to that shape.
Value rearranged(const Value& filter, Shape shape, const Digest& arrangement, WeightCache& cache,
                 FunctionRef<void(CopyWeights)> arrange);

// Repeats the scales of each channel, for a value whose channels have been repeated.
void repeat_scales(Value& value, int64_t times);

}  // namespace keel::core
