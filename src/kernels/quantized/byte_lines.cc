#include "src/kernels/quantized/byte_lines.h"

#include <algorithm>
#include <bit>

#include "src/kernels/quantized/arm/blended_lines.h"
#include "src/kernels/quantized/arm/fixed_point_addition.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/kernels/quantized/byte_lines.cc"
#include <hwy/foreach_target.h>

#include "src/kernels/common/divider-inl.h"
#include "src/kernels/common/lanes-inl.h"
#include "src/kernels/gemm/integer_vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace keel::core::quantized::HWY_NAMESPACE {
namespace {

HWY_INLINE Ints load_widened(const uint8_t* bytes) {
  return hn::PromoteTo(kI32, hn::LoadU(hn::Rebind<uint8_t, decltype(kI32)>(), bytes));
}

using core::HWY_NAMESPACE::Divider;

// Reads bytes as steps from their zero point. In the low bits of 2^23, a byte is added to it.
class StepReader {
 public:
  HWY_INLINE explicit StepReader(Encoding encoding)
      : pattern_(hn::Set(kI32, std::bit_cast<int32_t>(0x1p23F) | encoding.flip)),
        zero_(hn::Set(kF32, 0x1p23F + static_cast<float>(encoding.zero_point))) {}

  HWY_INLINE Floats operator()(const uint8_t* bytes) const {
    return hn::Sub(hn::BitCast(kF32, hn::Xor(load_widened(bytes), pattern_)), zero_);
  }

 private:
  Ints pattern_;
  Floats zero_;
};

// Writes `count` bytes, of which `steps(i)` gives those from `i` on before they are narrowed.
template <typename Steps>
HWY_INLINE HWY_FLATTEN void write_bytes(int64_t count, ByteRange range, uint8_t* out,
                                        const Steps& steps) {
  const Narrower narrow(range);
  for (int64_t i = 0; i < count; i += kVectorBytes) {
    const Bytes bytes =
        narrow.in_order(steps(i), steps(i + kLanes), steps(i + 2 * kLanes), steps(i + 3 * kLanes));
    store_up_to(bytes, kU8, out + i, count - i);
  }
}

HWY_INLINE void add_vectors(const Addition addition, const uint8_t* first, const uint8_t* second,
                            int64_t count, uint8_t* out) {
#if HWY_ARCH_ARM_A64
  if (addition.shift != 0 && count % kVectorBytes == 0) {
    return arm::add_in_fixed_point(addition, first, second, count, out);
  }
#endif
  const Divider divide(addition.output_scale);
  const StepReader read_first(addition.first.encoding);
  const StepReader read_second(addition.second.encoding);
  write_bytes(count, addition.range, out, [&](int64_t i) HWY_ATTR {
    const Floats sum =
        hn::Add(hn::Mul(read_first(first + i), hn::Set(kF32, addition.first.encoding.scale)),
                hn::Mul(read_second(second + i), hn::Set(kF32, addition.second.encoding.scale)));
    return round_in_range(divide(sum));
  });
}

void add(const Addition& addition, const uint8_t* first, const uint8_t* second, int64_t count,
         uint8_t* out) {
  const int64_t whole = count - count % kVectorBytes;
  add_vectors(addition, first, second, whole, out);
  if (whole == count) return;
  // What follows may be another thread's output, so it is not even read.
  uint8_t rests[2][kVectorBytes] = {};
  std::copy(first + whole, first + count, rests[0]);
  std::copy(second + whole, second + count, rests[1]);
  add_vectors(addition, rests[0], rests[1], count - whole, out + whole);
}

// Adds a vector of channels of a window to `totals`. The sums of up to 256 pixels fit 16 bits.
HWY_INLINE void sum_window(const PoolWindow& window, const uint8_t* first, uint8_t flip,
                           Ints (&totals)[4]) {
  constexpr int64_t kMostPixels = 256;
  const hn::ScalableTag<uint16_t> u16;
  auto low = hn::Zero(u16);
  auto high = hn::Zero(u16);
  int64_t room = kMostPixels;
  const auto carry = [&]() HWY_ATTR {
    totals[0] = hn::Add(totals[0], hn::PromoteLowerTo(kI32, low));
    totals[1] = hn::Add(totals[1], hn::PromoteUpperTo(kI32, low));
    totals[2] = hn::Add(totals[2], hn::PromoteLowerTo(kI32, high));
    totals[3] = hn::Add(totals[3], hn::PromoteUpperTo(kI32, high));
    low = high = hn::Zero(u16);
    room = kMostPixels;
  };
  for (int64_t y = 0; y < window.height; ++y) {
    const uint8_t* pixel = first + y * window.line_bytes;
    for (int64_t left = window.width; left > 0; left -= kMostPixels) {
      const int64_t count = std::min(left, kMostPixels);
      if (count > room) carry();
      room -= count;
      HWY_UNROLL(1)
      for (int64_t x = 0; x < count; ++x, pixel += window.channels) {
        const Bytes bytes = hn::Xor(hn::LoadU(kU8, pixel), hn::Set(kU8, flip));
        low = hn::Add(low, hn::PromoteLowerTo(u16, bytes));
        high = hn::Add(high, hn::PromoteUpperTo(u16, bytes));
      }
    }
  }
  carry();
}

void average(const PoolWindow& window, Encoding input, double rescale, ByteRange range,
             uint8_t* out) {
  const hn::ScalableTag<double> f64;
  const hn::Half<decltype(kI32)> half;
  const int64_t pixels = window.height * window.width;
  const auto mean = [&](auto sums) HWY_ATTR {
    const auto real = hn::Div(hn::PromoteTo(f64, sums), hn::Set(f64, static_cast<double>(pixels)));
    return hn::DemoteTo(half, hn::Round(hn::Mul(real, hn::Set(f64, rescale))));
  };
  const Narrower narrow(range);
  const Ints zero = hn::Set(kI32, static_cast<int32_t>(-pixels * input.zero_point));
  for (int64_t channel = 0; channel < window.channels; channel += kVectorBytes) {
    Ints sums[4] = {zero, zero, zero, zero};
    sum_window(window, window.first + channel, input.flip, sums);
    const auto steps = [&](int v) KEEL_LANES_BODY {
      if (channel + v * kLanes >= window.channels) return zero;
      return hn::Combine(kI32, mean(hn::UpperHalf(half, sums[v])),
                         mean(hn::LowerHalf(half, sums[v])));
    };
    store_up_to(narrow.in_order(steps(0), steps(1), steps(2), steps(3)), kU8, out + channel,
                window.channels - channel);
  }
}

HWY_INLINE Floats blend(Floats lower, Floats upper, float weight) {
  return hn::MulAdd(hn::Sub(upper, lower), hn::Set(kF32, weight), lower);
}

void blend_pixels(const uint8_t* line, std::span<const ResizeAxis::Blend> blends, int64_t channels,
                  Encoding input, float* out) {
  const StepReader read(input);
  for (const auto [lower, upper, weight] : blends) {
    HWY_UNROLL(1)
    for (int64_t c = 0; c < channels; c += kLanes) {
      const Floats blended =
          blend(read(line + lower * channels + c), read(line + upper * channels + c), weight);
      hn::StoreU(blended, kF32, out + c);
    }
    out += channels;
  }
}

void blend_lines(const float* lower, const float* upper, float weight, int64_t count,
                 ByteRange range, uint8_t* out) {
#if HWY_ARCH_ARM_A64
  const int64_t done = arm::blend_groups(lower, upper, weight, count, range, out);
  lower += done;
  upper += done;
  out += done;
  count -= done;
#endif
  write_bytes(count, range, out, [=](int64_t i) HWY_ATTR {
    return round_in_range(blend(hn::LoadU(kF32, lower + i), hn::LoadU(kF32, upper + i), weight));
  });
}

constexpr LineRoutines kRoutines{add, average, blend_pixels, blend_lines};
const LineRoutines* routines() { return &kRoutines; }

}  // namespace
}  // namespace keel::core::quantized::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::core::quantized {

HWY_EXPORT(routines);
const LineRoutines* line_routines() { return HWY_DYNAMIC_DISPATCH(routines)(); }

}  // namespace keel::core::quantized
#endif
