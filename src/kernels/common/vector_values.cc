#include "src/kernels/common/vector_values.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <type_traits>

#include "src/kernels/common/arm/narrow_integers.h"
#include "src/kernels/common/requantize.h"
#include "src/kernels/common/scalar_math.h"
#include "subgraph_builder/graph/narrow_float.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/kernels/common/vector_values.cc"
#include "hwy/foreach_target.h"
// Only after foreach_target.h:
#include "src/kernels/common/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace keel::core::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<float> kFloats;
constexpr hn::ScalableTag<int32_t> kInts;
constexpr hn::ScalableTag<uint32_t> kBits;

using Floats = hn::Vec<decltype(kFloats)>;
template <typename T>
using Narrow = hn::Rebind<T, hn::ScalableTag<float>>;

template <typename T>
HWY_INLINE Floats load_floats(const T* from, int64_t count) {
  if constexpr (std::is_same_v<T, float>) {
    return load_first(kFloats, from, count);
  } else if constexpr (std::is_same_v<T, bool>) {
    return hn::Min(load_floats(reinterpret_cast<const uint8_t*>(from), count), hn::Set(kFloats, 1));
  } else if constexpr (std::is_integral_v<T>) {
    return hn::ConvertTo(kFloats, widen_lanes(kInts, load_first(Narrow<T>(), from, count)));
  } else {
    const auto bits =
        load_first(Narrow<uint16_t>(), reinterpret_cast<const uint16_t*>(from), count);
    using Lane = std::conditional_t<std::is_same_v<T, Float16>, hwy::float16_t, hwy::bfloat16_t>;
    return hn::PromoteTo(kFloats, hn::BitCast(Narrow<Lane>(), bits));
  }
}

template <typename T>
void load(const void* data, int64_t first, int64_t count, float scale, float zero_point,
          float* output) {
  const T* from = static_cast<const T*>(data) + first;
#if HWY_ARCH_ARM_A64
  if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool> && sizeof(T) <= 2) {
    const int64_t done = arm::dequantize_groups(from, count, scale, zero_point, output);
    from += done;
    output += done;
    count -= done;
  }
#endif
  for_each_lanes(kFloats, count, [&](int64_t i, int64_t n) KEEL_LANES_BODY {
    Floats x = load_floats(from + i, n);
    if constexpr (std::is_integral_v<T>) {
      x = hn::Mul(hn::Sub(x, hn::Set(kFloats, zero_point)), hn::Set(kFloats, scale));
    }
    store_first(x, kFloats, output + i, n);
  });
}

// Each lane takes the byte that holds its element, and shifts the element to the top and back.
template <int kWidth, bool kSigned>
void load_packed(const void* data, int64_t first, int64_t count, float scale, float zero_point,
                 float* output) {
  constexpr int kPerByte = 8 / kWidth;
  const hn::ScalableTag<uint8_t> d8;
  const auto position = hn::Iota(kBits, static_cast<uint32_t>(first % kPerByte));
  const auto byte =
      hn::BitCast(d8, hn::Mul(hn::ShiftRight<kPerByte / 2>(position), hn::Set(kBits, 0x01010101)));
  const auto within = hn::And(position, hn::Set(kBits, kPerByte - 1));
  const auto shift = hn::Sub(hn::Set(kBits, 8 - kWidth), hn::ShiftLeft<kWidth / 2>(within));
  const uint8_t* from = static_cast<const uint8_t*>(data) + first / kPerByte;
  for_each_lanes(kFloats, count, [&](int64_t i, int64_t n) KEEL_LANES_BODY {
    alignas(16) uint8_t window[16];
    std::memcpy(window, from + static_cast<uint64_t>(i) / kPerByte, sizeof window);
    const auto bytes = hn::LoadDup128(d8, window);
    const auto top = hn::Shl(hn::BitCast(kBits, hn::TableLookupBytes(bytes, byte)), shift);
    const auto code = kSigned ? hn::ShiftRight<32 - kWidth>(hn::BitCast(kInts, top))
                              : hn::BitCast(kInts, hn::ShiftRight<32 - kWidth>(top));
    const Floats steps = hn::Sub(hn::ConvertTo(kFloats, code), hn::Set(kFloats, zero_point));
    store_first(hn::Mul(steps, hn::Set(kFloats, scale)), kFloats, output + i, n);
  });
}

HWY_INLINE hn::Vec<Narrow<uint16_t>> to_bfloat16(Floats x) {
  const auto bits = hn::BitCast(kBits, x);
  const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(kBits, 1));
  const auto rounded = hn::Add(hn::Add(bits, hn::Set(kBits, 0x7FFF)), odd);
  const auto quiet = hn::Or(bits, hn::Set(kBits, 0x400000));
  return hn::TruncateTo(
      Narrow<uint16_t>(),
      hn::ShiftRight<16>(hn::IfThenElse(hn::RebindMask(kBits, hn::IsNaN(x)), quiet, rounded)));
}

// Towards an integer type it truncates and saturates. That must not meet NaN.
template <typename T>
HWY_INLINE void store_floats(Floats x, T* to, int64_t count) {
  const Narrow<uint16_t> d16;
  if constexpr (std::is_same_v<T, float>) {
    store_first(x, kFloats, to, count);
  } else if constexpr (std::is_same_v<T, Float16>) {
    store_first(hn::BitCast(d16, hn::DemoteTo(Narrow<hwy::float16_t>(), x)), d16,
                reinterpret_cast<uint16_t*>(to), count);
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    store_first(to_bfloat16(x), d16, reinterpret_cast<uint16_t*>(to), count);
  } else if constexpr (std::is_same_v<T, bool>) {
    store_bools(hn::Not(hn::Eq(x, hn::Zero(kFloats))), kFloats, reinterpret_cast<uint8_t*>(to),
                count);
  } else if constexpr (std::is_same_v<T, int32_t>) {
    store_first(hn::ConvertTo(kInts, x), kInts, to, count);
  } else {
    store_first(hn::DemoteTo(Narrow<T>(), hn::ConvertTo(kInts, x)), Narrow<T>(), to, count);
  }
}

template <typename T>
void store(const float* values, int64_t first, int64_t count, float /*scale*/, float /*zero_point*/,
           Clamp activation, void* data) {
  T* to = static_cast<T*>(data) + first;
  const bool clamps = !activation.is_identity();
  const Floats low = hn::Set(kFloats, activation.min);
  const Floats high = hn::Set(kFloats, activation.max);
  for_each_lanes(kFloats, count, [&](int64_t i, int64_t n) KEEL_LANES_BODY {
    Floats x = load_first(kFloats, values + i, n);
    if (clamps) x = hn::IfThenElse(hn::IsNaN(x), x, hn::Clamp(x, low, high));
    if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>)
      x = hn::IfThenZeroElse(hn::IsNaN(x), x);
    store_floats(x, to + i, n);
  });
}

template <typename T>
void quantize(const float* values, int64_t first, int64_t count, float scale, float zero_point,
              Clamp activation, void* data) {
  // Next to this number floats are 1 apart, so adding it rounds, and leaves the integer in the low
  // bits.
  constexpr float kRounder = 0x1.8p23F;
  const auto within_type = [&](float steps) {
    using Limits = std::numeric_limits<T>;
    return clamp_keeping_nan(steps, Limits::min() - zero_point, Limits::max() - zero_point);
  };
  const Clamp bounds = bounds_in_steps(activation, scale);
  const float lowest = within_type(bounds.min);
  const float highest = within_type(bounds.max);
  const Floats low = hn::Set(kFloats, lowest);
  const Floats high = hn::Set(kFloats, highest);
  const auto bias =
      hn::Set(kInts, std::bit_cast<int32_t>(kRounder) - static_cast<int32_t>(zero_point));
  T* to = static_cast<T*>(data) + first;
#if HWY_ARCH_ARM_A64
  const int64_t done = arm::quantize_groups(values, count, scale, zero_point, lowest, highest, to);
  values += done;
  to += done;
  count -= done;
#endif
  for_each_lanes(kFloats, count, [&](int64_t i, int64_t n) KEEL_LANES_BODY {
    const Floats steps = hn::Div(load_first(kFloats, values + i, n), hn::Set(kFloats, scale));
    const Floats bounded = hn::IfThenZeroElse(hn::IsNaN(steps), hn::Clamp(steps, low, high));
    const auto rounded = hn::BitCast(kInts, hn::Add(bounded, hn::Set(kFloats, kRounder)));
    store_first(hn::DemoteTo(Narrow<T>(), hn::Sub(rounded, bias)), Narrow<T>(), to + i, n);
  });
}

// Without an instruction for it, Highway's float16 conversion does not keep infinity and NaN.
constexpr bool kHasFloat16 =
    HWY_TARGET != HWY_SSE2 && HWY_TARGET != HWY_EMU128 && HWY_TARGET != HWY_SCALAR;

VectorReader::Load find_load(DType type) {
  switch (type) {
    case DType::kFloat32: return load<float>;
    case DType::kFloat16: return kHasFloat16 ? load<Float16> : nullptr;
    case DType::kBFloat16: return load<BFloat16>;
    case DType::kBool: return load<bool>;
    case DType::kInt2: return load_packed<2, true>;
    case DType::kInt4: return load_packed<4, true>;
    case DType::kUint4: return load_packed<4, false>;
    case DType::kInt8: return load<int8_t>;
    case DType::kUint8: return load<uint8_t>;
    case DType::kInt16: return load<int16_t>;
    case DType::kInt32: return load<int32_t>;
    default: return nullptr;
  }
}

VectorWriter::Store find_store(DType type, bool scaled) {
  switch (type) {
    case DType::kFloat32: return store<float>;
    case DType::kFloat16: return kHasFloat16 ? store<Float16> : nullptr;
    case DType::kBFloat16: return store<BFloat16>;
    case DType::kBool: return scaled ? nullptr : store<bool>;
    case DType::kInt8: return scaled ? quantize<int8_t> : store<int8_t>;
    case DType::kUint8: return scaled ? quantize<uint8_t> : store<uint8_t>;
    case DType::kInt16: return scaled ? quantize<int16_t> : store<int16_t>;
    case DType::kInt32: return scaled ? nullptr : store<int32_t>;
    default: return nullptr;
  }
}

}  // namespace
}  // namespace keel::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::core {
namespace {

HWY_EXPORT(find_load);
HWY_EXPORT(find_store);

// Where the scale changes every few elements, the scalar loop is the faster one.
bool has_long_runs(const Value& value) {
  constexpr int64_t kShortestRun = 8;
  return !value.is_quantized() || value.is_per_tensor() ||
         ScaleMap(value).run_length() >= kShortestRun;
}

}  // namespace

bool VectorReader::takes(const Value& value) {
  return VectorReader(value).load_ != nullptr && has_long_runs(value);
}

VectorReader::VectorReader(const Value& value)
    : load_(HWY_DYNAMIC_DISPATCH(find_load)(value.type)), scales_(value), type_(value.type) {}

void VectorReader::read(const void* data, int64_t first, int64_t count, float* output) const {
  if (!scales_) return load_(data, first, count, 1, 0, output);
  scales_.for_each_run(first, count, [&](int64_t begin, int64_t end, float scale, float zero) {
    load_(data, first + begin, end - begin, scale, zero, output + begin);
  });
}

bool VectorWriter::takes(const Value& value) {
  const auto is_positive = [](float scale) { return scale >= std::numeric_limits<float>::min(); };
  return VectorWriter(value).store_ != nullptr && has_long_runs(value) &&
         (!value.is_quantized() || std::ranges::all_of(value.quantization->scales, is_positive));
}

VectorWriter::VectorWriter(const Value& value, Clamp activation)
    : store_(HWY_DYNAMIC_DISPATCH(find_store)(value.type, value.is_quantized())),
      scales_(value),
      activation_(activation) {}

void VectorWriter::write(const float* values, int64_t first, int64_t count, void* data) const {
  if (!scales_) return store_(values, first, count, 1, 0, activation_, data);
  scales_.for_each_run(first, count, [&](int64_t begin, int64_t end, float scale, float zero) {
    store_(values + begin, first + begin, end - begin, scale, zero, activation_, data);
  });
}

}  // namespace keel::core
#endif
