// The 16-bit floating-point formats, for storage. Arithmetic is done in float.
#pragma once

#include <bit>
#include <cstdint>

namespace keel::core {

// The conversions work on bits, so flushing denormals does not affect them. They round to even.
struct Float16 {
  uint16_t bits;

  Float16() = default;
  explicit Float16(float value) : bits(narrow(std::bit_cast<uint32_t>(value))) {}

  explicit operator float() const {
    const uint32_t sign = uint32_t{bits & 0x8000U} << 16;
    const uint32_t magnitude = bits & 0x7FFFU;
    if (magnitude < 0x400) {
      const float subnormal = static_cast<float>(magnitude) * 0x1p-24F;
      return std::bit_cast<float>(sign | std::bit_cast<uint32_t>(subnormal));
    }
    const uint32_t rebias = magnitude >= 0x7C00 ? 255 - 31 : 127 - 15;
    return std::bit_cast<float>(sign | ((magnitude << 13) + (rebias << 23)));
  }

 private:
  static uint16_t narrow(uint32_t wide) {
    const uint32_t sign = (wide >> 16) & 0x8000;
    const uint32_t magnitude = wide & 0x7FFFFFFF;
    if (magnitude > 0x7F800000) return static_cast<uint16_t>(sign | 0x7E00);
    if (magnitude >= 0x47800000) return static_cast<uint16_t>(sign | 0x7C00);
    if (magnitude < 0x38800000) {
      // Next to 0.5, floats are spaced as subnormal halves are, so the addition does the rounding.
      const auto sum = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F);
      return static_cast<uint16_t>(sign | (sum - std::bit_cast<uint32_t>(0.5F)));
    }
    const uint32_t rebiased = magnitude - ((127U - 15) << 23);
    return static_cast<uint16_t>(sign | ((rebiased + 0xFFF + ((rebiased >> 13) & 1)) >> 13));
  }
};

struct BFloat16 {
  uint16_t bits;

  BFloat16() = default;
  explicit BFloat16(float value) : bits(narrow(std::bit_cast<uint32_t>(value))) {}

  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }

 private:
  static uint16_t narrow(uint32_t wide) {
    if ((wide & 0x7FFFFFFF) > 0x7F800000) return static_cast<uint16_t>((wide >> 16) | 0x40);
    return static_cast<uint16_t>((wide + 0x7FFF + ((wide >> 16) & 1)) >> 16);
  }
};

}  // namespace keel::core
