// Operators that rescale each row of the last axis.
#pragma once

#include "subgraph_builder/ops/definition.h"

namespace keel::core {

struct SoftmaxAttributes {
  float beta = 1;  // Multiplies the input.

  bool operator==(const SoftmaxAttributes&) const = default;
};

void define_normalization_operators(OpTable& table);

}  // namespace keel::core
