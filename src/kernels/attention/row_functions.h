// The vector loops of attention and normalization, each over one row of floats.
#pragma once

#include <array>
#include <cstdint>

#include "src/kernels/attention/fused_nodes.h"

namespace keel::core::f32 {

// The part of a softmax before its division, on `count` rows `stride` apart: each score becomes
// exp(scale * score + mask - the row's largest), and `reciprocals` gets 1 over each row's sum.
// `mask` may be null. Rows have room to be written up to a whole number of vectors.
struct ScoreRows {
  float* scores;
  int64_t count;
  int64_t length;
  int64_t stride;
  float scale;
  const float* mask;
  int64_t mask_stride;
};
void exponentiate_rows(const ScoreRows& rows, float* reciprocals);

void scale_rows(float* rows, int64_t count, int64_t length, int64_t stride, const float* factors);

// For each of `count` consecutive rows: `factor` times the sum of squares. With `means`, those are
// stored too, and the squares are of the distances from them.
void row_moments(const float* rows, int64_t count, int64_t length, float factor, float* means,
                 float* squares);

// For each of `count` consecutive rows. `weights` may be null, and `results` may be `rows`.
void rms_normalize(const float* rows, int64_t count, const RmsNormAttributes& norm,
                   const float* weights, float* results);

// a * b + factor * c * d, for `count` rows of `length`.
struct ProductSumRows {
  std::array<const float*, 4> operands;
  std::array<int64_t, 4> strides;
  float factor;
  float* results;
  int64_t result_stride;
  int64_t count;
  int64_t length;
};
void add_products(const ProductSumRows& rows);

}  // namespace keel::core::f32
