// The fusions that transformers consist of, besides their GEMMs.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace keel::core {

// Matrices within one tensor. Element (r, c) of matrix i is at
//   offsets[i] + r * row_stride + c * column_stride
struct StridedMatrices {
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride;
  std::vector<int64_t> offsets;

  bool operator==(const StridedMatrices&) const = default;
};

// softmax(scale * query * keys + mask) * values, for each head. The inputs are float: query
// [rows, depth], keys [depth, length], values [length, width] and optionally a mask [rows, length].
// All have contiguous rows, except that the keys may have contiguous columns instead.
struct AttentionAttributes {
  StridedMatrices query;
  StridedMatrices keys;
  StridedMatrices values;
  StridedMatrices mask;
  StridedMatrices output;
  float scale = 1;
};

// The statistics behind layer and RMS normalization, for each run of `length` floats. The last
// output is `factor` times the sum of squares. If there are two, the squares are of the distances
// from the mean, which is the first.
struct RowMomentsAttributes {
  int64_t length;
  float factor;
};

// x / sqrt(factor * sum of squares + epsilon) for each run of `length` floats, times a weight for
// each position of the run if there is a second input.
struct RmsNormAttributes {
  RowMomentsAttributes squares;
  float epsilon;
};

// A rotary embedding, in any spelling: each half of the output's rows is a * b + factor * c * d.
// The inputs are those four for the first half, and then for the second. All have contiguous rows.
struct RotaryAttributes {
  struct Half {
    std::array<StridedMatrices, 4> operands;
    float factor = 1;
  };

  std::array<Half, 2> halves;
};

}  // namespace keel::core
