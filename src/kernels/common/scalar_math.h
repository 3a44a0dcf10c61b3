// Arithmetic on single numbers that is defined for every operand: integers wrap, and NaN spreads.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <span>
#include <type_traits>

namespace keel::core {

template <typename T>
inline constexpr bool kIsComplex = false;
template <typename T>
inline constexpr bool kIsComplex<std::complex<T>> = true;

// The type in which sums and products of T are computed.
template <typename T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

template <typename T>
T wrapping_add(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
}

template <typename T>
T wrapping_sub(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) - static_cast<Wrapping<T>>(b));
}

template <typename T>
T wrapping_mul(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b));
}

// The bits of floats without their signs are in the order of their sizes, with NaN last. The
// compiler vectorizes that.
inline float largest_magnitude(std::span<const float> values) {
  int32_t largest = 0;
  for (const float x : values) largest = std::max(largest, std::bit_cast<int32_t>(x) & INT32_MAX);
  return std::bit_cast<float>(largest);
}

// IEEE 754's maximum and minimum: NaN wins, and -0 is below +0.
template <typename T>
T ieee_max(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    if (a == b) return std::signbit(a) ? b : a;
    if (a != a) return a;
  }
  return a > b ? a : b;
}

template <typename T>
T ieee_min(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    if (a == b) return std::signbit(a) ? a : b;
    if (a != a) return a;
  }
  return a < b ? a : b;
}

template <typename T>
T clamp_keeping_nan(T value, T low, T high) {
  value = value < low ? low : value;
  return value > high ? high : value;
}

// std::nearbyint, which on baseline x86 is a call for each element.
template <typename T>
T round_to_even(T value) {
  constexpr T kNoFractions = 1 / std::numeric_limits<T>::epsilon();
  const T magnitude = std::abs(value);
  return magnitude < kNoFractions ? std::copysign(magnitude + kNoFractions - kNoFractions, value)
                                  : value;
}

// Truncates, to the nearest number that the integer type holds. NaN gives 0.
template <typename Integer, typename Real>
Integer saturate(Real value) {
  using Limits = std::numeric_limits<Integer>;
  if (value >= static_cast<Real>(Limits::max())) return Limits::max();
  if (value <= static_cast<Real>(Limits::min())) return Limits::min();
  return value == value ? static_cast<Integer>(value) : 0;
}

}  // namespace keel::core
