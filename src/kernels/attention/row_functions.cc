#include "src/kernels/attention/row_functions.h"

#include <algorithm>
#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/kernels/attention/row_functions.cc"
#include "hwy/foreach_target.h"
// Only after foreach_target.h:
#include "src/jit/formulas-inl.h"
#include "src/kernels/common/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace keel::core::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<float> kFloats;
using Floats = hn::Vec<decltype(kFloats)>;

// Pads the row to whole vectors with minus infinity, and returns its largest element.
template <bool kMasked>
HWY_INLINE Floats scale_and_mask(float* row, int64_t length, Floats scale, const float* mask) {
  const int64_t lanes = lanes_of(kFloats);
  const Floats nothing = hn::Set(kFloats, -std::numeric_limits<float>::infinity());
  const auto score = [&](int64_t i) KEEL_LANES_BODY {
    const Floats x = hn::LoadU(kFloats, row + i);
    return kMasked ? hn::MulAdd(x, scale, hn::LoadU(kFloats, mask + i)) : hn::Mul(x, scale);
  };
  Floats even = nothing;
  Floats odd = nothing;
  int64_t i = 0;
  for (; i + 2 * lanes <= length; i += 2 * lanes) {
    const Floats first = score(i);
    const Floats second = score(i + lanes);
    hn::StoreU(first, kFloats, row + i);
    hn::StoreU(second, kFloats, row + i + lanes);
    even = hn::Max(even, first);
    odd = hn::Max(odd, second);
  }
  for (; i < length; i += lanes) {
    const Floats last =
        hn::IfThenElse(hn::FirstN(kFloats, std::min(length - i, lanes)), score(i), nothing);
    hn::StoreU(last, kFloats, row + i);
    even = hn::Max(even, last);
  }
  return hn::MaxOfLanes(kFloats, hn::Max(even, odd));
}

void exponentiate_score_rows(const f32::ScoreRows& rows, float* reciprocals) {
  const Floats scale = hn::Set(kFloats, rows.scale);
  const int64_t length = rows.length;
  const int64_t lanes = lanes_of(kFloats);
  for (int64_t r = 0; r < rows.count; ++r) {
    float* row = rows.scores + r * rows.stride;
    const Floats largest =
        rows.mask != nullptr
            ? scale_and_mask<true>(row, length, scale, rows.mask + r * rows.mask_stride)
            : scale_and_mask<false>(row, length, scale, nullptr);
    Floats sum = hn::Zero(kFloats);
    int64_t i = 0;
    const auto power = [&](int64_t at) KEEL_LANES_BODY {
      return formulas::exp_of_negative(hn::Sub(hn::LoadU(kFloats, row + at), largest));
    };
    // The polynomial is one long chain, so several must be in flight.
    for (; i + 3 * lanes < length; i += 4 * lanes) {
      const Floats a = power(i);
      const Floats b = power(i + lanes);
      const Floats c = power(i + 2 * lanes);
      const Floats d = power(i + 3 * lanes);
      hn::StoreU(a, kFloats, row + i);
      hn::StoreU(b, kFloats, row + i + lanes);
      hn::StoreU(c, kFloats, row + i + 2 * lanes);
      hn::StoreU(d, kFloats, row + i + 3 * lanes);
      sum = hn::Add(sum, hn::Add(hn::Add(a, b), hn::Add(c, d)));
    }
    for (; i < length; i += lanes) {
      const Floats a = power(i);
      hn::StoreU(a, kFloats, row + i);
      sum = hn::Add(sum, a);
    }
    reciprocals[r] = 1 / hn::ReduceSum(kFloats, sum);
  }
}

void scale_each_row(float* rows, int64_t count, int64_t length, int64_t stride,
                    const float* factors) {
  for (int64_t r = 0; r < count; ++r) {
    float* row = rows + r * stride;
    const Floats factor = hn::Set(kFloats, factors[r]);
    for_each_lanes(kFloats, length, [&](int64_t i, int64_t n) KEEL_LANES_BODY {
      store_first(hn::Mul(load_first(kFloats, row + i, n), factor), kFloats, row + i, n);
    });
  }
}

// The sum of term(x) over a row. Vectors hold the sum of a stretch only, so that it does not drift.
template <typename Term>
HWY_INLINE double sum_of(const float* row, int64_t length, const Term& term) {
  constexpr int64_t kStretch = 2048;
  const int64_t lanes = lanes_of(kFloats);
  const auto at = [&](int64_t i) KEEL_LANES_BODY { return term(hn::LoadU(kFloats, row + i)); };
  double total = 0;
  for (int64_t i = 0; i < length;) {
    const int64_t end = std::min(i + kStretch, length);
    Floats sum = hn::Zero(kFloats);
    for (; i + 4 * lanes <= end; i += 4 * lanes) {
      sum = hn::Add(sum, hn::Add(hn::Add(at(i), at(i + lanes)),
                                 hn::Add(at(i + 2 * lanes), at(i + 3 * lanes))));
    }
    for (; i < end; i += lanes) {
      sum = hn::Add(sum, hn::IfThenElseZero(hn::FirstN(kFloats, std::min(end - i, lanes)), at(i)));
    }
    total += hn::ReduceSum(kFloats, sum);
  }
  return total;
}

void moments_of_rows(const float* rows, int64_t count, int64_t length, float factor, float* means,
                     float* squares) {
  for (int64_t r = 0; r < count; ++r, rows += length) {
    Floats centre = hn::Zero(kFloats);
    if (means != nullptr) {
      const double sum = sum_of(rows, length, [](Floats x) KEEL_LANES_BODY { return x; });
      means[r] = static_cast<float>(sum) / static_cast<float>(length);
      centre = hn::Set(kFloats, means[r]);
    }
    squares[r] = static_cast<float>(factor * sum_of(rows, length, [&](Floats x) KEEL_LANES_BODY {
                                      const Floats distance = hn::Sub(x, centre);
                                      return hn::Mul(distance, distance);
                                    }));
  }
}

void rms_normalize_rows(const float* rows, int64_t count, const RmsNormAttributes& norm,
                        const float* weights, float* results) {
  const int64_t length = norm.squares.length;
  for (int64_t r = 0; r < count; ++r, rows += length, results += length) {
    float squares = 0;
    moments_of_rows(rows, 1, length, norm.squares.factor, nullptr, &squares);
    const Floats factor = hn::Set(kFloats, 1 / std::sqrt(squares + norm.epsilon));
    for_each_lanes(kFloats, length, [&](int64_t i, int64_t n) KEEL_LANES_BODY {
      Floats x = hn::Mul(load_first(kFloats, rows + i, n), factor);
      if (weights != nullptr) x = hn::Mul(x, hn::LoadU(kFloats, weights + i));
      store_first(x, kFloats, results + i, n);
    });
  }
}

void add_products_of_rows(const f32::ProductSumRows& given) {
  f32::ProductSumRows rows = given;
  const Floats factor = hn::Set(kFloats, rows.factor);
  for (int64_t r = 0; r < rows.count; ++r, rows.results += rows.result_stride) {
    for_each_lanes(kFloats, rows.length, [&](int64_t i, int64_t n) KEEL_LANES_BODY {
      const auto load = [&](size_t operand) KEEL_LANES_BODY {
        return hn::LoadU(kFloats, rows.operands[operand] + r * rows.strides[operand] + i);
      };
      store_first(hn::MulAdd(load(0), load(1), hn::Mul(hn::Mul(factor, load(2)), load(3))), kFloats,
                  rows.results + i, n);
    });
  }
}

}  // namespace
}  // namespace keel::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::core {

HWY_EXPORT(exponentiate_score_rows);
HWY_EXPORT(scale_each_row);
HWY_EXPORT(moments_of_rows);
HWY_EXPORT(rms_normalize_rows);
HWY_EXPORT(add_products_of_rows);

void f32::exponentiate_rows(const ScoreRows& rows, float* reciprocals) {
  HWY_DYNAMIC_DISPATCH(exponentiate_score_rows)(rows, reciprocals);
}

void f32::scale_rows(float* rows, int64_t count, int64_t length, int64_t stride,
                     const float* factors) {
  HWY_DYNAMIC_DISPATCH(scale_each_row)(rows, count, length, stride, factors);
}

void f32::row_moments(const float* rows, int64_t count, int64_t length, float factor, float* means,
                      float* squares) {
  HWY_DYNAMIC_DISPATCH(moments_of_rows)(rows, count, length, factor, means, squares);
}

void f32::rms_normalize(const float* rows, int64_t count, const RmsNormAttributes& norm,
                        const float* weights, float* results) {
  HWY_DYNAMIC_DISPATCH(rms_normalize_rows)(rows, count, norm, weights, results);
}

void f32::add_products(const ProductSumRows& rows) {
  HWY_DYNAMIC_DISPATCH(add_products_of_rows)(rows);
}

}  // namespace keel::core
#endif
