#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <type_traits>

#include "keel/error.hpp"
#include "keel/keel.h"

namespace keel {

// The keel_type whose elements are T.
template <typename T>
constexpr keel_type type_of() {
  // clang-format off
  if constexpr (std::is_same_v<T, float>) return KEEL_FLOAT32;
  else if constexpr (std::is_same_v<T, double>) return KEEL_FLOAT64;
  else if constexpr (std::is_same_v<T, bool>) return KEEL_BOOL;
  else if constexpr (std::is_same_v<T, int8_t>) return KEEL_INT8;
  else if constexpr (std::is_same_v<T, int16_t>) return KEEL_INT16;
  else if constexpr (std::is_same_v<T, int32_t>) return KEEL_INT32;
  else if constexpr (std::is_same_v<T, int64_t>) return KEEL_INT64;
  else if constexpr (std::is_same_v<T, uint8_t>) return KEEL_UINT8;
  else if constexpr (std::is_same_v<T, uint16_t>) return KEEL_UINT16;
  else if constexpr (std::is_same_v<T, uint32_t>) return KEEL_UINT32;
  else if constexpr (std::is_same_v<T, uint64_t>) return KEEL_UINT64;
  else if constexpr (std::is_same_v<T, std::complex<float>>) return KEEL_COMPLEX64;
  else if constexpr (std::is_same_v<T, std::complex<double>>) return KEEL_COMPLEX128;
  else if constexpr (std::is_same_v<T, keel_string>) return KEEL_STRING;
  else static_assert(sizeof(T) == 0, "no tensor has this element type");
  // clang-format on
}

// A typed look at a keel_tensor. It owns neither the shape nor the data.
class TensorView {
 public:
  explicit TensorView(const keel_tensor& tensor) : tensor_(tensor) {}

  TensorView(keel_type type, std::span<const int64_t> shape, std::span<const std::byte> bytes)
      : tensor_{type, shape.size(), shape.data(), bytes.data(), bytes.size()} {}

  // From any contiguous range of elements, such as a std::vector<float>.
  template <typename Range>
  TensorView(std::span<const int64_t> shape, const Range& values)
      : TensorView(type_of<std::remove_cvref_t<decltype(*std::data(values))>>(), shape,
                   std::as_bytes(std::span(values))) {}

  keel_type type() const { return tensor_.type; }
  std::span<const int64_t> shape() const { return {tensor_.shape, tensor_.rank}; }
  std::span<const std::byte> bytes() const { return values<std::byte>(); }

  // Throws unless T is the element type, or std::byte.
  template <typename T>
  void expect() const {
    if constexpr (!std::is_same_v<T, std::byte>) {
      if (type() == type_of<T>()) return;
      throw Error(KEEL_INVALID_ARGUMENT, std::string("the tensor holds ") + keel_type_name(type()) +
                                             ", not " + keel_type_name(type_of<T>()));
    }
  }

  // Empty while the tensor has no data.
  template <typename T>
  std::span<const T> values() const {
    expect<T>();
    if (tensor_.data == nullptr) return {};
    return {static_cast<const T*>(tensor_.data), tensor_.bytes / sizeof(T)};
  }

  const keel_tensor& get() const { return tensor_; }

 private:
  keel_tensor tensor_;
};

}  // namespace keel
