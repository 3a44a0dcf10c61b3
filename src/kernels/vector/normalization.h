#pragma once

#include <cstdint>

#include "src/kernels/registry.h"

namespace keel::core {

// Up to this length, a softmax puts each row in a lane of its own.
inline constexpr int64_t kLongestShortRow = 12;
// Up to this one, it takes the exponentials of many rows in one loop.
inline constexpr int64_t kLongestBatchedRow = 64;

// Rows that follow one another. The output may be the input.
struct RowBatch {
  const float* input;
  float* output;
  int64_t rows;
  int64_t depth;
};

// SOFTMAX, LOG_SOFTMAX and L2_NORMALIZATION.
}  // namespace keel::core
