// One thread's share of a decoder's attention: some queries that have the same keys.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "base/arithmetic.h"
#include "base/buffer.h"
#include "src/kernels/attention/decoder/kept_keys.h"
#include "src/kernels/gemm/gemm.h"

namespace keel::core::decoder {

using gemm::IndexRange;

// Rows in scratch memory are whole vectors of any width.
inline constexpr int64_t kRowPadding = kAlignment / sizeof(float);

struct Query {
  const float* data;
  float* output;
  const std::byte* mask;
  KeptKeys kept;
};

// Element (r, c) is at data[r * row_stride + c * column_stride].
template <typename T>
struct Matrix {
  T* data;
  int64_t row_stride;
  int64_t column_stride;

  T* row(int64_t index) const { return data + index * row_stride; }
  Matrix from_row(int64_t index) const { return {row(index), row_stride, column_stride}; }
  Matrix transposed() const { return {data, column_stride, row_stride}; }
  operator Matrix<const T>() const
    requires(!std::is_const_v<T>)
  {
    return {data, row_stride, column_stride};
  }
};

// Consecutive keys and their values, with a row for each.
struct Segment {
  IndexRange range;  // Their positions in a row of the mask.
  Matrix<const float> keys;
  Matrix<const float> values;

  // Those within `wanted`. Its size is not positive if there are none.
  Segment within(IndexRange wanted) const {
    const int64_t skipped = std::clamp<int64_t>(wanted.begin - range.begin, 0, range.size());
    return {{range.begin + skipped, std::min(range.end, wanted.end)},
            keys.from_row(skipped),
            values.from_row(skipped)};
  }
};

struct Task {
  std::span<const Query> queries;
  std::span<const Segment> segments;
  int64_t depth;
  int64_t width;
  float scale;
  std::optional<float> cap;
  MaskRule rule;
  float* scratch;
};

// What the queries do with the keys of one word.
struct WordUse {
  uint64_t by_any = 0;
  uint64_t by_all = ~uint64_t{0};
};
WordUse use_of_word(std::span<const Query> queries, int64_t word);

// From the first key that any of the queries keeps to the last.
IndexRange kept_range(std::span<const Query> queries);

// Applies the mask to scores that have a row for each query and a column for each of `keys`. Those
// of hidden keys become minus infinity, whatever they were.
void mask_scores(const Task& task, IndexRange keys, Matrix<float> scores);

// sums += weights * values, without a look at the values that a query's mask hides. The fast loops
// multiply some of those by zero, which is wrong if they are not finite.
void add_kept_values(const Task& task, const Segment& segment, Matrix<const float> weights,
                     Matrix<float> sums);

// For many queries, as in a prefill. Each has a lane of the vectors, so keys and values are read
// where they lie, in any layout. Writes the queries' outputs.
inline constexpr int64_t kMostQueriesInTile = 64;
int64_t queries_in_tile();
constexpr int64_t tile_scratch_floats(int64_t depth, int64_t width) {
  return (depth + kKeysPerWord + round_up(width + 2, 4)) * kMostQueriesInTile;
}
void attend_in_lanes(const Task& task);

// For few queries, as in a decode. The keys pass by once, in chunks that threads can share.
inline constexpr int64_t kMostStreamedQueries = 8;
inline constexpr int64_t kKeysInChunk = 512;
// What a chunk gives a query: its largest score, and relative to that the sum of its weights and
// the weighted sum of its values.
enum PartialField : uint8_t { kLargestScore, kWeightSum, kValueSums = kRowPadding };
constexpr int64_t partial_floats(int64_t width) {
  return kValueSums + round_up(width, kRowPadding);
}
constexpr int64_t stream_scratch_floats(int64_t depth) {
  return kMostStreamedQueries * (round_up(depth, kRowPadding) + kKeysInChunk + 2 * kRowPadding);
}
// Writes one partial result for each query.
void attend_to_chunk(const Task& task, int64_t chunk, float* partials);
// Makes one query's output of its partial results, which are the rows of `partials`.
void merge_chunks(Matrix<const float> partials, int64_t chunks, int64_t width, float* output);

}  // namespace keel::core::decoder
