// Random numbers.
//   RANDOM_UNIFORM, RANDOM_STANDARD_NORMAL  shape
//   MULTINOMIAL                             logits [batch, classes], number of samples
//   STABLEHLO_RNG_BIT_GENERATOR             state; gives the next state and the bits
#pragma once

#include <cstdint>

#include "subgraph_builder/ops/definition.h"

namespace keel::core {

// Two zeros ask for another stream in each runner, and after each reset.
struct RandomSeeds {
  int64_t first;
  int64_t second;
};

struct BitGeneratorAttributes {
  bool is_threefry;  // Otherwise Philox.
};

void define_random_operators(OpTable& table);

}  // namespace keel::core
