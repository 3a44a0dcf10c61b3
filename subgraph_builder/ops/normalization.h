// Operators that rescale each row of the last axis.
#pragma once

#include "subgraph_builder/ops/definition.h"

namespace keel::core {

struct SoftmaxAttributes {
  float beta = 1;  // Multiplies the input.

  bool operator==(const SoftmaxAttributes&) const = default;
};

// L2_NORMALIZATION divides by no less, so that a row of zeros stays one.
inline constexpr double kLeastL2Norm = 1e-6;

// x * (bias + alpha * the sum of the squares within `radius` of x) ^ -beta
struct LocalResponseAttributes {
  int64_t radius = 0;
  float bias = 0;
  float alpha = 0;
  float beta = 0;

  bool operator==(const LocalResponseAttributes&) const = default;
};

void define_normalization_operators(OpTable& table);

}  // namespace keel::core
