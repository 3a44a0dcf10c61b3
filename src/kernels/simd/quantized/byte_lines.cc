#include "src/kernels/simd/quantized/byte_lines.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/kernels/simd/quantized/byte_lines.cc"
#include <hwy/foreach_target.h>

#include "src/kernels/simd/quantized/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace keel::core::quantized::HWY_NAMESPACE {
namespace {
#if KEEL_QUANTIZED_TARGET

HWY_INLINE Ints load_unsigned(const uint8_t* bytes, Encoding encoding) {
  const hn::Rebind<uint8_t, decltype(kI32)> quarter;
  return hn::Xor(hn::PromoteTo(kI32, hn::LoadU(quarter, bytes)), hn::Set(kI32, encoding.flip));
}

HWY_INLINE Floats load_steps(const uint8_t* bytes, Encoding encoding) {
  const Ints zero_point = hn::Set(kI32, encoding.zero_point);
  return hn::ConvertTo(kF32, hn::Sub(load_unsigned(bytes, encoding), zero_point));
}

// Writes `count` bytes, of which `steps(i)` gives those from `i` on before they are narrowed.
template <typename Steps>
HWY_INLINE void write_bytes(int64_t count, ByteRange range, uint8_t* out, const Steps& steps) {
  const Narrower narrow(range);
  for (int64_t i = 0; i < count; i += kVectorBytes) {
    const Bytes bytes =
        narrow.in_order(steps(i), steps(i + kLanes), steps(i + 2 * kLanes), steps(i + 3 * kLanes));
    store_up_to(bytes, kU8, out + i, count - i);
  }
}

HWY_INLINE void add_vectors(const Addition addition, const uint8_t* first, const uint8_t* second,
                            int64_t count, uint8_t* out) {
  write_bytes(count, addition.range, out, [=](int64_t i) HWY_ATTR {
    const auto real = [i](const uint8_t* bytes, Encoding encoding) HWY_ATTR {
      return hn::Mul(load_steps(bytes + i, encoding), hn::Set(kF32, encoding.scale));
    };
    const Floats sum = hn::Add(real(first, addition.first), real(second, addition.second));
    return round_in_range(hn::Div(sum, hn::Set(kF32, addition.output_scale)));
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

void average(const PoolWindow& window, Encoding input, double rescale, ByteRange range,
             uint8_t* out) {
  const hn::ScalableTag<double> f64;
  const hn::Half<decltype(kI32)> half;
  const int64_t pixels = window.height * window.width;
  const auto mean = [&](auto sums) HWY_ATTR {
    const auto real = hn::Div(hn::PromoteTo(f64, sums), hn::Set(f64, static_cast<double>(pixels)));
    return hn::DemoteTo(half, hn::Round(hn::Mul(real, hn::Set(f64, rescale))));
  };
  write_bytes(window.channels, range, out, [&](int64_t channel) HWY_ATTR {
    Ints sums = hn::Set(kI32, static_cast<int32_t>(-pixels * input.zero_point));
    if (channel >= window.channels) return sums;
    for (int64_t y = 0; y < window.height; ++y) {
      const uint8_t* line = window.first + y * window.line_bytes + channel;
      HWY_UNROLL(1)
      for (int64_t x = 0; x < window.width; ++x) {
        sums = hn::Add(sums, load_unsigned(line + x * window.channels, input));
      }
    }
    return hn::Combine(kI32, mean(hn::UpperHalf(half, sums)), mean(hn::LowerHalf(half, sums)));
  });
}

HWY_INLINE Floats blend(Floats lower, Floats upper, float weight) {
  return hn::MulAdd(hn::Sub(upper, lower), hn::Set(kF32, weight), lower);
}

void blend_pixels(const uint8_t* line, std::span<const ResizeAxis::Blend> blends, int64_t channels,
                  Encoding input, float* out) {
  for (const auto [lower, upper, weight] : blends) {
    HWY_UNROLL(1)
    for (int64_t c = 0; c < channels; c += kLanes) {
      const Floats blended = blend(load_steps(line + lower * channels + c, input),
                                   load_steps(line + upper * channels + c, input), weight);
      hn::StoreU(blended, kF32, out + c);
    }
    out += channels;
  }
}

void blend_lines(const float* lower, const float* upper, float weight, int64_t count,
                 ByteRange range, uint8_t* out) {
  write_bytes(count, range, out, [=](int64_t i) HWY_ATTR {
    return round_in_range(blend(hn::LoadU(kF32, lower + i), hn::LoadU(kF32, upper + i), weight));
  });
}

constexpr LineRoutines kRoutines{add, average, blend_pixels, blend_lines};
const LineRoutines* routines() { return &kRoutines; }
#else
const LineRoutines* routines() { return nullptr; }
#endif

}  // namespace
}  // namespace keel::core::quantized::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::core::quantized {

HWY_EXPORT(routines);
const LineRoutines* line_routines() { return HWY_DYNAMIC_DISPATCH(routines)(); }

}  // namespace keel::core::quantized
#endif
