#include "subgraph_builder/graph/scales.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <utility>

#include "subgraph_builder/graph/narrow_float.h"

namespace keel::core {
namespace {

struct Extremes {
  bool are_finite;
  bool has_negative;
};

// Looks at floats as signed integers of their size, in a loop that the compiler vectorizes. Without
// its sign, an infinity is above all finite numbers and below NaN.
template <typename Bits>
Extremes find_extremes(std::span<const std::byte> stored, Bits infinity) {
  constexpr Bits kMagnitude = std::numeric_limits<Bits>::max();
  Bits largest = 0;
  Bits negatives = 0;
  for (const Bits bits :
       std::span(reinterpret_cast<const Bits*>(stored.data()), stored.size() / sizeof(Bits))) {
    const auto magnitude = static_cast<Bits>(bits & kMagnitude);
    largest = std::max(largest, magnitude);
    negatives |= bits < 0 ? magnitude : 0;
  }
  return {largest < infinity, negatives != 0};
}

Extremes find_extremes(DType type, std::span<const std::byte> stored) {
  switch (type) {
    case DType::kFloat16: return find_extremes<int16_t>(stored, 0x7C00);
    case DType::kBFloat16: return find_extremes<int16_t>(stored, 0x7F80);
    default: return find_extremes<int32_t>(stored, 0x7F80'0000);
  }
}

bool fits_float16(float scale) { return static_cast<float>(Float16(scale)) == scale; }

}  // namespace

Scales::Scales(std::initializer_list<float> scales) : Scales(std::vector<float>(scales)) {}

Scales::Scales(std::vector<float> scales)
    : Scales(std::make_shared<const std::vector<float>>(std::move(scales))) {}

Scales::Scales(const std::shared_ptr<const std::vector<float>>& owned)
    : Scales(DType::kFloat32, std::as_bytes(std::span(*owned)), owned) {}

Scales::Scales(DType type, std::span<const std::byte> stored, std::shared_ptr<const void> owner)
    : stored_(stored),
      owner_(std::move(owner)),
      size_(stored.size() / element_bytes(type)),
      digest_(digest_of(type).with_bytes(stored.data(), stored.size())),
      type_(type) {
  const Extremes extremes = find_extremes(type, stored);
  are_finite_ = extremes.are_finite;
  has_negative_ = extremes.has_negative;
  fit_float16_ = type == DType::kFloat16 || std::ranges::all_of(*this, fits_float16);
}

bool Scales::operator==(const Scales& other) const {
  return size_ == other.size_ && (digest_ == other.digest_ || std::ranges::equal(*this, other));
}

float Scales::widen(size_t index) const {
  return type_ == DType::kFloat16
             ? static_cast<float>(reinterpret_cast<const Float16*>(stored_.data())[index])
             : static_cast<float>(reinterpret_cast<const BFloat16*>(stored_.data())[index]);
}

}  // namespace keel::core
