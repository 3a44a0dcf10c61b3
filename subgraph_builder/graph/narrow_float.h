// The 16-bit floating-point formats, for storage. Arithmetic is done in float, so unlike Highway's
// own types these convert only when told to. They round to even.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "hwy/base.h"

namespace keel::core {

// The float that these bits of a float16 stand for, also while denormals are flushed.
constexpr float widen_float16(uint16_t bits) {
  constexpr uint32_t kLeastNormal = 0x0400;
  constexpr uint32_t kInfinity = 0x7C00;
  const uint32_t magnitude = bits & 0x7FFFU;
  const uint32_t exponent_gain = magnitude < kInfinity ? 127 - 15 : 255 - 31;
  const uint32_t wide = magnitude < kLeastNormal
                            ? std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F)
                            : (magnitude << 13) + (exponent_gain << 23);
  return std::bit_cast<float>(wide | (bits & 0x8000U) << 16);
}

template <typename Stored>
class HalfFloat {
 public:
  HalfFloat() = default;
  explicit HalfFloat(float value) : stored_(hwy::ConvertScalarTo<Stored>(value)) {}

  explicit operator float() const {
    // The baseline of x86 has no instruction for it, and the compiler's routine is slow.
    if constexpr (HWY_ARCH_X86 && std::is_same_v<Stored, hwy::float16_t>) {
      return widen_float16(hwy::BitCastScalar<uint16_t>(stored_));
    } else {
      return hwy::ConvertScalarTo<float>(stored_);
    }
  }

 private:
  Stored stored_;
};

using Float16 = HalfFloat<hwy::float16_t>;
using BFloat16 = HalfFloat<hwy::bfloat16_t>;

}  // namespace keel::core
