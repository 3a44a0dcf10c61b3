#include "src/kernels/quantized/dynamic_quantization.h"

#include <algorithm>
#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/kernels/quantized/dynamic_quantization.cc"
#include <hwy/foreach_target.h>

#include "src/kernels/gemm/integer_vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace keel::core::quantized::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<uint32_t> kU32;
using Patterns = hn::Vec<decltype(kU32)>;

// Bounds that are still spread over lanes. As integers, the magnitudes of floats keep their order,
// and NaN is the largest. So the greatest signed pattern is that of the maximum, and the greatest
// unsigned one that of the minimum.
struct LaneBounds {
  Patterns min;
  Ints max;
};

HWY_INLINE LaneBounds join(LaneBounds a, LaneBounds b) {
  return {hn::Max(a.min, b.min), hn::Max(a.max, b.max)};
}

HWY_INLINE LaneBounds lane_bounds(const float* values, int64_t count) {
  const auto of = [](Floats vector) HWY_ATTR {
    return LaneBounds{hn::BitCast(kU32, vector), hn::BitCast(kI32, vector)};
  };
  const auto at = [&](int64_t i) HWY_ATTR { return of(hn::LoadU(kF32, values + i)); };
  LaneBounds bounds{hn::Set(kU32, 0x8000'0000), hn::Zero(kI32)};
  int64_t i = 0;
  // Four vectors are combined first, so that the next four need not wait for each of them.
  for (; i + 4 * kLanes <= count; i += 4 * kLanes) {
    bounds = join(bounds,
                  join(join(at(i), at(i + kLanes)), join(at(i + 2 * kLanes), at(i + 3 * kLanes))));
  }
  HWY_UNROLL(1)
  for (; i + kLanes <= count; i += kLanes) bounds = join(bounds, at(i));
  if (i == count) return bounds;
  return join(bounds, of(hn::LoadN(kF32, values + i, static_cast<size_t>(count - i))));
}

Bounds find_bounds(const float* values, int64_t count) {
  const LaneBounds lanes = lane_bounds(values, count);
  return Bounds{} | Bounds{hwy::BitCastScalar<float>(hn::ReduceMax(kU32, lanes.min)),
                           hwy::BitCastScalar<float>(hn::ReduceMax(kI32, lanes.max))};
}

// For finite values.
HWY_INLINE void round_to_steps(const float* values, int64_t count, float steps_per_unit,
                               uint8_t zero_point, uint8_t* out) {
  const Narrower narrow({.zero_point = zero_point, .max = 255});
  const Floats factor = hn::Set(kF32, steps_per_unit);
  const auto steps = [&](Floats reals) HWY_ATTR { return round_in_range(hn::Mul(reals, factor)); };
  const auto whole = [&](int64_t at) HWY_ATTR { return steps(hn::LoadU(kF32, values + at)); };
  int64_t i = 0;
  for (; i + kVectorBytes <= count; i += kVectorBytes) {
    hn::StoreU(
        narrow.in_order(whole(i), whole(i + kLanes), whole(i + 2 * kLanes), whole(i + 3 * kLanes)),
        kU8, out + i);
  }
  const hn::Rebind<uint8_t, decltype(kI32)> quarter;
  const auto to_bytes = [&](Ints some) HWY_ATTR {
    return hn::DemoteTo(quarter, hn::Add(some, hn::Set(kI32, zero_point)));
  };
  HWY_UNROLL(1)
  for (; i + kLanes <= count; i += kLanes) hn::StoreU(to_bytes(whole(i)), quarter, out + i);
  if (i == count) return;
  const auto rest = static_cast<size_t>(count - i);
  hn::StoreN(to_bytes(steps(hn::LoadN(kF32, values + i, rest))), quarter, out + i, rest);
}

void quantize_floats(const float* values, int64_t count, Encoding encoding, uint8_t* out) {
  if (std::isnan(encoding.scale)) {
    std::fill_n(out, count, 0);
  } else {
    round_to_steps(values, count, 1 / encoding.scale, encoding.zero_point, out);
  }
}

// Lane i gets the bounds of row i, for as many rows as there are lanes.
HWY_INLINE LaneBounds bounds_of_rows(const float* values, int64_t length) {
  LaneBounds rows[kLanes];
  HWY_UNROLL(1)
  for (int64_t r = 0; r < kLanes; ++r) rows[r] = lane_bounds(values + r * length, length);
  const auto fold = [](auto tag, auto first, auto second) HWY_ATTR {
    return hn::Max(hn::ConcatEven(tag, second, first), hn::ConcatOdd(tag, second, first));
  };
  HWY_UNROLL(4)
  for (int64_t count = kLanes / 2; count > 0; count /= 2) {
    HWY_UNROLL(8)
    for (int64_t i = 0; i < count; ++i) {
      rows[i] = {fold(kU32, rows[2 * i].min, rows[2 * i + 1].min),
                 fold(kI32, rows[2 * i].max, rows[2 * i + 1].max)};
    }
  }
  return rows[0];
}

// The arithmetic of Bounds::encoding, with a row in each lane. False unless all are finite.
HWY_INLINE bool quantize_together(const float* values, int64_t length, Encoding* encodings,
                                  uint8_t* out) {
  const LaneBounds bounds = bounds_of_rows(values, length);
  const Floats min = hn::BitCast(kF32, bounds.min);
  const Floats max = hn::BitCast(kF32, bounds.max);
  if (!hn::AllTrue(kF32, hn::IsFinite(hn::Add(min, max)))) return false;
  const Floats last_step = hn::Set(kF32, 255);
  const Floats scale = hn::Max(hn::Sub(hn::Div(max, last_step), hn::Div(min, last_step)),
                               hn::Set(kF32, std::numeric_limits<float>::min()));
  const Floats zero = hn::Min(hn::Sub(hn::Set(kF32, 0.5F), hn::Div(min, scale)), last_step);
  HWY_ALIGN float scales[kLanes];
  HWY_ALIGN float reciprocals[kLanes];
  HWY_ALIGN int32_t zero_points[kLanes];
  hn::Store(scale, kF32, scales);
  hn::Store(hn::Div(hn::Set(kF32, 1), scale), kF32, reciprocals);
  hn::Store(hn::ConvertTo(kI32, zero), kI32, zero_points);
  HWY_UNROLL(1)
  for (int64_t r = 0; r < kLanes; ++r) {
    const auto zero_point = static_cast<uint8_t>(zero_points[r]);
    encodings[r] = {scales[r], zero_point};
    round_to_steps(values + r * length, length, reciprocals[r], zero_point, out + r * length);
  }
  return true;
}

void quantize_float_rows(const float* values, int64_t rows, int64_t length, Encoding* encodings,
                         uint8_t* out) {
  // Longer rows would leave L1 between the two passes over them.
  constexpr int64_t kMostFloatsTogether = 4096;
  const bool are_short = length * kLanes <= kMostFloatsTogether;
  for (int64_t row = 0; row < rows;) {
    const int64_t at = row * length;
    if (are_short && row + kLanes <= rows &&
        quantize_together(values + at, length, encodings + row, out + at)) {
      row += kLanes;
    } else {
      encodings[row] = find_bounds(values + at, length).encoding();
      quantize_floats(values + at, length, encodings[row++], out + at);
    }
  }
}

}  // namespace
}  // namespace keel::core::quantized::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::core::quantized {

Bounds Bounds::operator|(Bounds other) const {
  constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();
  if (!std::isfinite(min + max) || !std::isfinite(other.min + other.max)) return {kNaN, kNaN};
  return {std::min(min, other.min), std::max(max, other.max)};
}

Encoding Bounds::encoding() const {
  if (std::isnan(min)) return {.scale = min};
  // Dividing first keeps the widest range finite, and the floor keeps the reciprocal so.
  const float scale = std::max(max / 255 - min / 255, std::numeric_limits<float>::min());
  return {scale, static_cast<uint8_t>(std::min(-min / scale + 0.5F, 255.0F))};
}

HWY_EXPORT(find_bounds);
HWY_EXPORT(quantize_floats);
HWY_EXPORT(quantize_float_rows);

Bounds Bounds::of(const float* values, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(find_bounds)(values, count);
}

void quantize(const float* values, int64_t count, Encoding encoding, uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(quantize_floats)(values, count, encoding, out);
}

void quantize_rows(const float* values, int64_t rows, int64_t length, Encoding* encodings,
                   uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(quantize_float_rows)(values, rows, length, encodings, out);
}

}  // namespace keel::core::quantized
#endif
