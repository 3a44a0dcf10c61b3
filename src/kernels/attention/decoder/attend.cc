// The vector code for a Task. Scores exist for one block of keys at a time, and each block's
// weights are relative to the largest score so far.
#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "src/kernels/attention/decoder/task.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/kernels/attention/decoder/attend.cc"
#include "hwy/foreach_target.h"
// Only after foreach_target.h:
#include "src/jit/formulas-inl.h"
#include "src/kernels/attention/decoder/products-inl.h"

HWY_BEFORE_NAMESPACE();
namespace keel::core::HWY_NAMESPACE {
namespace {

using decoder::IndexRange;
using decoder::kKeysPerWord;
using decoder::kRowPadding;
using decoder::Query;
using decoder::Segment;
using decoder::Task;

// The largest score before there is any. It is finite, so that a hidden key's weight is 0, not NaN.
constexpr float kNoScore = std::numeric_limits<float>::lowest();

// Vectors of scores that lie `stride` apart.
struct Scores {
  float* data;
  int64_t count;
  int64_t stride;

  HWY_INLINE Floats load(int64_t i) const { return hn::LoadU(kFloats, data + i * stride); }
  HWY_INLINE void store(int64_t i, Floats x) const { hn::StoreU(x, kFloats, data + i * stride); }
};

void cap_scores(const Scores scores, float cap) {
  for (int64_t i = 0; i < scores.count; ++i) {
    scores.store(i, hn::Mul(formulas::hyperbolic_tangent(scores.load(i)), hn::Set(kFloats, cap)));
  }
}

HWY_INLINE Floats largest_of(const Scores scores, Floats largest) {
  int64_t i = 0;
  for (; i + 4 <= scores.count; i += 4) {
    largest = hn::Max(largest, hn::Max(hn::Max(scores.load(i), scores.load(i + 1)),
                                       hn::Max(scores.load(i + 2), scores.load(i + 3))));
  }
  for (; i < scores.count; ++i) largest = hn::Max(largest, scores.load(i));
  return largest;
}

// Turns the scores into weights, and returns their sum.
HWY_INLINE Floats exponentiate(const Scores scores, Floats largest) {
  const auto weight = [&](int64_t i) KEEL_LANES_BODY {
    return formulas::exp_of_negative(hn::Sub(scores.load(i), largest));
  };
  Floats sum = hn::Zero(kFloats);
  int64_t i = 0;
  // The polynomial is one long chain, so several must be in flight.
  for (; i + 4 <= scores.count; i += 4) {
    const Floats four[] = {weight(i), weight(i + 1), weight(i + 2), weight(i + 3)};
    for (int j = 0; j < 4; ++j) scores.store(i + j, four[j]);
    sum = hn::Add(sum, hn::Add(hn::Add(four[0], four[1]), hn::Add(four[2], four[3])));
  }
  for (; i < scores.count; ++i) {
    const Floats one = weight(i);
    scores.store(i, one);
    sum = hn::Add(sum, one);
  }
  return sum;
}

HWY_INLINE void multiply_each(const Scores vectors, Floats factor) {
  for (int64_t i = 0; i < vectors.count; ++i) vectors.store(i, hn::Mul(vectors.load(i), factor));
}

// Calls `store(j, column j)` for the 4 x 4 matrix whose row i is at `row(i)`.
template <typename Row, typename Store>
HWY_INLINE void transpose_quads(const Row& row, const Store& store) {
  Quad rows[4];
  for (int i = 0; i < 4; ++i) rows[i] = hn::LoadU(kQuad, row(i));
  for (int round = 0; round < 2; ++round) {
    const Quad mixed[] = {
        hn::InterleaveLower(kQuad, rows[0], rows[2]), hn::InterleaveUpper(kQuad, rows[0], rows[2]),
        hn::InterleaveLower(kQuad, rows[1], rows[3]), hn::InterleaveUpper(kQuad, rows[1], rows[3])};
    for (int i = 0; i < 4; ++i) rows[i] = mixed[i];
  }
  for (int j = 0; j < 4; ++j) store(j, rows[j]);
}

// All its matrices have a column for each query.
class QueryTile {
 public:
  explicit QueryTile(const Task& task)
      : task_(task),
        count_(std::ssize(task.queries)),
        columns_(round_up(count_, kFloatLanes)),
        queries_{task.scratch, columns_, 1},
        scores_(queries_.from_row(task.depth)),
        sums_(scores_.from_row(kKeysPerWord)),
        weight_sums_(sums_.row(task.width)),
        largest_(weight_sums_ + columns_) {}

  void run() {
    load_queries();
    attend(/*avoids_hidden_values=*/false);
    if (has_hidden_keys_ && has_spoilt_sums()) attend(/*avoids_hidden_values=*/true);
    store_outputs();
  }

 private:
  // Columns past the last query repeat it.
  void load_queries() const {
    const Quad scale = hn::Set(kQuad, task_.scale);
    for (int64_t q = 0; q < columns_; q += 4) {
      const float* rows[4];
      for (int i = 0; i < 4; ++i) rows[i] = task_.queries[std::min(q + i, count_ - 1)].data;
      // Up to three rows too many fall among the scores.
      for (int64_t c = 0; c < task_.depth; c += 4) {
        transpose_quads([&](int i) KEEL_LANES_BODY { return rows[i] + c; },
                        [&](int j, Quad column) KEEL_LANES_BODY {
                          hn::StoreU(hn::Mul(column, scale), kQuad, queries_.row(c + j) + q);
                        });
      }
    }
  }

  void attend(bool avoids_hidden_values) {
    std::fill(sums_.data, largest_, 0.0F);
    std::fill_n(largest_, columns_, kNoScore);
    const bool changes_scores = std::ranges::any_of(task_.queries, [](const Query& query) {
      return query.kept.effect() != decoder::MaskEffect::kNone;
    });
    const IndexRange range = kept_range(task_.queries);
    for (int64_t word = range.begin / kKeysPerWord; word * kKeysPerWord < range.end; ++word) {
      const decoder::WordUse use = use_of_word(task_.queries, word);
      if (use.by_any == 0) continue;
      const int64_t begin = std::countr_zero(use.by_any);
      const int64_t end = kKeysPerWord - std::countl_zero(use.by_any);
      const bool hides_keys = use.by_all != decoder::key_bits(begin, end);
      has_hidden_keys_ |= hides_keys;
      for (const Segment& whole : task_.segments) {
        const Segment block =
            whole.within({word * kKeysPerWord + begin, word * kKeysPerWord + end});
        if (block.range.size() <= 0) continue;
        weigh(block, hides_keys || changes_scores);
        if (avoids_hidden_values && hides_keys) {
          add_kept_values(task_, block, scores_.transposed(), sums_.transposed());
        } else {
          multiply_by_rows({block.values.transposed(), scores_, sums_, task_.width,
                            block.range.size(), columns_, /*adds=*/true});
        }
      }
    }
  }

  // Leaves the block's weights among the scores, and the sums so far on the same scale.
  void weigh(const Segment& block, bool needs_mask) const {
    const int64_t keys = block.range.size();
    multiply_by_rows({block.keys, queries_, scores_, keys, task_.depth, columns_, /*adds=*/false});
    if (task_.cap)
      cap_scores({scores_.data, keys * columns_ / kFloatLanes, kFloatLanes}, *task_.cap);
    if (needs_mask) mask_scores(task_, block.range, scores_.transposed());
    for (int64_t q = 0; q < columns_; q += kFloatLanes) {
      const Scores scores{scores_.data + q, keys, columns_};
      const Floats before = hn::LoadU(kFloats, largest_ + q);
      const Floats largest = largest_of(scores, before);
      hn::StoreU(largest, kFloats, largest_ + q);
      if (!hn::AllTrue(kFloats, hn::Eq(before, largest))) {
        // The sums of weights are the row after the sums of values.
        multiply_each({sums_.data + q, task_.width + 1, columns_},
                      formulas::exp_of_negative(hn::Sub(before, largest)));
      }
      const Floats sum = exponentiate(scores, largest);
      hn::StoreU(hn::Add(hn::LoadU(kFloats, weight_sums_ + q), sum), kFloats, weight_sums_ + q);
    }
  }

  // Whether a query with sound weights has met a value that is not finite.
  bool has_spoilt_sums() const {
    for (int64_t q = 0; q < count_; q += kFloatLanes) {
      const Scores sums{sums_.data + q, task_.width, columns_};
      auto are_finite = hn::IsFinite(sums.load(0));
      for (int64_t c = 1; c < sums.count; ++c)
        are_finite = hn::And(are_finite, hn::IsFinite(sums.load(c)));
      const auto matters = hn::And(hn::FirstN(kFloats, count_ - q),
                                   hn::IsFinite(hn::LoadU(kFloats, weight_sums_ + q)));
      if (!hn::AllFalse(kFloats, hn::AndNot(are_finite, matters))) return true;
    }
    return false;
  }

  void store_outputs() const {
    const int64_t width = task_.width;
    for (int64_t q = 0; q < columns_; q += kFloatLanes) {
      multiply_each({sums_.data + q, width, columns_},
                    hn::Div(hn::Set(kFloats, 1), hn::LoadU(kFloats, weight_sums_ + q)));
    }
    for (int64_t q = 0; q < count_; q += 4) {
      // Up to three rows too many are read, which the scratch memory has.
      for (int64_t c = 0; c < width; c += 4) {
        transpose_quads([&](int i) KEEL_LANES_BODY { return sums_.row(c + i) + q; },
                        [&](int j, Quad column) KEEL_LANES_BODY {
                          if (q + j >= count_) return;
                          store_first(column, kQuad, task_.queries[q + j].output + c,
                                      std::min<int64_t>(width - c, 4));
                        });
      }
    }
  }

  const Task& task_;
  int64_t count_;
  int64_t columns_;
  Matrix<float> queries_;  // A row for each channel,
  Matrix<float> scores_;   // for each key of a block,
  Matrix<float> sums_;     // and for each channel of the values.
  float* weight_sums_;
  float* largest_;
  bool has_hidden_keys_ = false;  // Among those that were visited.
};

int64_t count_queries_in_tile() { return kTileSide * kFloatLanes; }

void run_query_tile(const Task& task) { QueryTile(task).run(); }

// A product of a few rows with a B that comes from memory, in either layout.
void multiply_streamed(Product p) {
  if (p.b.row_stride == 1) return multiply_by_columns(p);
  // Each tile takes a few columns of all of B's rows, so those pass in blocks that stay in L1.
  const int64_t block = std::max<int64_t>(lines_ahead(p.n), 8);
  for (int64_t left = p.k; left > 0; left -= block) {
    p.k = std::min(block, left);
    const Matrix<const float> next = p.b.from_row(p.k);
    prefetch_rows(next, std::min(block, left - p.k), p.n);
    multiply_by_rows(p);
    p.a.data += p.k;
    p.b = next;
    p.adds = true;
  }
}

// Asks for the start of a B, which nothing in its own product can do in time.
void prefetch_start(Matrix<const float> b, int64_t k, int64_t n) {
  if (b.row_stride == 1) return prefetch_rows(b.transposed(), std::min(lines_ahead(k), n), k);
  prefetch_rows(b, std::min(lines_ahead(n), k), n);
}

// All its matrices have a row for each query.
class KeyChunk {
 public:
  KeyChunk(const Task& task, IndexRange keys, float* partials)
      : task_(task),
        keys_(keys),
        count_(std::ssize(task.queries)),
        queries_{task.scratch, round_up(task.depth, kRowPadding), 1},
        scores_{queries_.row(count_), round_up(keys.size(), kRowPadding) + kRowPadding, 1},
        partials_{partials, decoder::partial_floats(task.width), 1},
        sums_{partials + decoder::kValueSums, partials_.row_stride, 1} {}

  void run() const {
    score();
    for_each_segment([&](const Segment& segment, Matrix<float>) {
      prefetch_start(segment.values, segment.range.size(), task_.width);
    });
    weigh();
    for_each_segment([&](const Segment& segment, Matrix<float> weights) {
      multiply_streamed({weights, segment.values, sums_, count_, segment.range.size(), task_.width,
                         /*adds=*/true});
    });
    if (!has_spoilt_sums()) return;
    for (int64_t q = 0; q < count_; ++q) std::fill_n(sums_.row(q), task_.width, 0.0F);
    for_each_segment([&](const Segment& segment, Matrix<float> weights) {
      add_kept_values(task_, segment, weights, sums_);
    });
  }

 private:
  // With the segment's columns of the scores.
  template <typename Visit>
  void for_each_segment(const Visit& visit) const {
    for (const Segment& whole : task_.segments) {
      const Segment part = whole.within(keys_);
      if (part.range.size() <= 0) continue;
      visit(part, {scores_.data + (part.range.begin - keys_.begin), scores_.row_stride, 1});
    }
  }

  void score() const {
    for (int64_t q = 0; q < count_; ++q) {
      for (int64_t c = 0; c < task_.depth; c += kFloatLanes) {
        const Floats query = hn::LoadU(kFloats, task_.queries[q].data + c);
        hn::StoreU(hn::Mul(query, hn::Set(kFloats, task_.scale)), kFloats, queries_.row(q) + c);
      }
    }
    for_each_segment([&](const Segment& segment, Matrix<float> scores) {
      prefetch_start(segment.keys.transposed(), task_.depth, segment.range.size());
      multiply_streamed({queries_, segment.keys.transposed(), scores, count_, task_.depth,
                         segment.range.size(), /*adds=*/false});
    });
  }

  Scores scores_of(int64_t query) const {
    return {scores_.row(query), ceil_div(keys_.size(), kFloatLanes), kFloatLanes};
  }

  void weigh() const {
    for (int64_t q = 0; task_.cap && q < count_; ++q) cap_scores(scores_of(q), *task_.cap);
    mask_scores(task_, keys_, scores_);
    for (int64_t q = 0; q < count_; ++q) {
      hn::StoreU(hn::Set(kFloats, -std::numeric_limits<float>::infinity()), kFloats,
                 scores_.row(q) + keys_.size());
      const Floats largest =
          hn::MaxOfLanes(kFloats, largest_of(scores_of(q), hn::Set(kFloats, kNoScore)));
      float* partial = partials_.row(q);
      partial[decoder::kLargestScore] = hn::GetLane(largest);
      partial[decoder::kWeightSum] = hn::ReduceSum(kFloats, exponentiate(scores_of(q), largest));
    }
  }

  // Whether a query with sound weights has met a value that is not finite.
  bool has_spoilt_sums() const {
    bool is_spoilt = false;
    for (int64_t q = 0; q < count_; ++q) {
      if (!std::isfinite(partials_.row(q)[decoder::kWeightSum])) continue;
      for_each_lanes(kFloats, task_.width, [&](int64_t c, int64_t count) KEEL_LANES_BODY {
        is_spoilt |=
            !hn::AllTrue(kFloats, hn::IsFinite(load_first(kFloats, sums_.row(q) + c, count)));
      });
    }
    return is_spoilt;
  }

  const Task& task_;
  IndexRange keys_;
  int64_t count_;
  Matrix<float> queries_;
  Matrix<float> scores_;
  Matrix<float> partials_;
  Matrix<float> sums_;
};

void run_key_chunk(const Task& task, int64_t chunk, float* partials) {
  const int64_t partial_floats = decoder::partial_floats(task.width);
  std::fill_n(partials, std::ssize(task.queries) * partial_floats, 0.0F);
  const int64_t end = std::min((chunk + 1) * decoder::kKeysInChunk, kept_range(task.queries).end);
  IndexRange keys{end, 0};
  for (int64_t first = chunk * decoder::kKeysInChunk; first < end; first += kKeysPerWord) {
    const uint64_t used = use_of_word(task.queries, first / kKeysPerWord).by_any;
    if (used == 0) continue;
    keys = {std::min(keys.begin, first + std::countr_zero(used)),
            first + kKeysPerWord - std::countl_zero(used)};
  }
  if (keys.size() > 0) return KeyChunk(task, keys, partials).run();
  for (int64_t q = 0; q < std::ssize(task.queries); ++q)
    partials[q * partial_floats + decoder::kLargestScore] = kNoScore;
}

void merge_partials(Matrix<const float> partials, int64_t chunks, int64_t width, float* output) {
  float largest = kNoScore;
  for (int64_t i = 0; i < chunks; ++i)
    largest = std::max(largest, partials.row(i)[decoder::kLargestScore]);
  for_each_lanes(kFloats, width, [&](int64_t c, int64_t count) KEEL_LANES_BODY {
    Floats values = hn::Zero(kFloats);
    Floats weights = hn::Zero(kFloats);
    for (int64_t i = 0; i < chunks; ++i) {
      const float* partial = partials.row(i);
      const float lag = partial[decoder::kLargestScore] - largest;
      const Floats factor =
          lag == 0 ? hn::Set(kFloats, 1) : formulas::exp_of_negative(hn::Set(kFloats, lag));
      values = hn::MulAdd(factor, hn::LoadU(kFloats, partial + decoder::kValueSums + c), values);
      weights = hn::MulAdd(factor, hn::Set(kFloats, partial[decoder::kWeightSum]), weights);
    }
    store_first(hn::Div(values, weights), kFloats, output + c, count);
  });
}

}  // namespace
}  // namespace keel::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::core {

HWY_EXPORT(count_queries_in_tile);
HWY_EXPORT(run_query_tile);
HWY_EXPORT(run_key_chunk);
HWY_EXPORT(merge_partials);

int64_t decoder::queries_in_tile() { return HWY_DYNAMIC_DISPATCH(count_queries_in_tile)(); }

void decoder::attend_in_lanes(const Task& task) { HWY_DYNAMIC_DISPATCH(run_query_tile)(task); }

void decoder::attend_to_chunk(const Task& task, int64_t chunk, float* partials) {
  HWY_DYNAMIC_DISPATCH(run_key_chunk)(task, chunk, partials);
}

void decoder::merge_chunks(Matrix<const float> partials, int64_t chunks, int64_t width,
                           float* output) {
  HWY_DYNAMIC_DISPATCH(merge_partials)(partials, chunks, width, output);
}

}  // namespace keel::core
#endif
