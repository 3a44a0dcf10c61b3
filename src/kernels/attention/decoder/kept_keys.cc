#include "src/kernels/attention/decoder/kept_keys.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <optional>
#include <span>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/kernels/attention/decoder/kept_keys.cc"
#include "hwy/foreach_target.h"
// Only after foreach_target.h:
#include "src/kernels/common/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace keel::core::HWY_NAMESPACE {
namespace {

using decoder::key_bits;
using decoder::kKeysPerWord;

constexpr hn::ScalableTag<float> kFloats;
using Floats = hn::Vec<decltype(kFloats)>;

// Sets the bit of each element for which `test` holds.
template <typename T, typename Test>
HWY_INLINE void mark(const T* row, int64_t length, uint64_t* bits, const Test& test) {
  const hn::ScalableTag<T> d;
  for (int64_t first = 0; first < length; first += kKeysPerWord) {
    const int64_t count = std::min(kKeysPerWord, length - first);
    uint64_t word = 0;
    for (int64_t i = 0; i < count; i += lanes_of(d)) {
      uint8_t bytes[sizeof(word)] = {};
      hn::StoreMaskBits(d, test(d, hn::LoadU(d, row + first + i)), bytes);
      uint64_t part = 0;
      std::memcpy(&part, bytes, sizeof(part));
      word |= part << i;
    }
    *bits++ = word & key_bits(0, count);
  }
}

// Returns whether a key that is kept has anything added to its score.
bool mark_favoured(const float* row, int64_t length, uint64_t* bits) {
  const Floats nothing = hn::Set(kFloats, -std::numeric_limits<float>::infinity());
  Floats largest = nothing;
  for_each_lanes(kFloats, length, [&](int64_t i, int64_t n) KEEL_LANES_BODY {
    const Floats x = hn::LoadU(kFloats, row + i);
    largest = hn::Max(largest, hn::IfThenElse(hn::FirstN(kFloats, n), x, nothing));
  });
  const Floats least =
      hn::Sub(hn::MaxOfLanes(kFloats, largest), hn::Set(kFloats, decoder::kHidingGap));
  // A NaN is kept.
  mark(row, length, bits,
       [&](auto, Floats x) KEEL_LANES_BODY { return hn::Not(hn::Lt(x, least)); });
  Floats added = hn::Zero(kFloats);
  for (int64_t first = 0; first < length; first += kKeysPerWord) {
    if (*bits++ == 0) continue;
    const int64_t count = std::min(kKeysPerWord, length - first);
    for_each_lanes(kFloats, count, [&](int64_t i, int64_t n) KEEL_LANES_BODY {
      const Floats x =
          hn::IfThenElseZero(hn::FirstN(kFloats, n), hn::LoadU(kFloats, row + first + i));
      added = hn::Or(added, hn::IfThenZeroElse(hn::Lt(x, least), x));
    });
  }
  return !hn::AllTrue(kFloats, hn::Eq(added, hn::Zero(kFloats)));
}

template <typename T>
HWY_INLINE void mark_selected(const T* row, int64_t length, bool keeps_zero, uint64_t* bits) {
  mark(row, length, bits, [&](auto d, auto x) KEEL_LANES_BODY {
    const auto is_zero = hn::Eq(x, hn::Zero(d));
    return keeps_zero ? is_zero : hn::Not(is_zero);
  });
}

// Returns whether the mask changes the scores of the keys that it marks.
bool mark_kept_keys(const MaskRule& rule, const std::byte* row, int64_t length, uint64_t* bits) {
  const auto* floats = reinterpret_cast<const float*>(row);
  if (rule.kind == MaskRule::Kind::kAdds) return mark_favoured(floats, length, bits);
  const bool keeps_zero = rule.kind == MaskRule::Kind::kKeepsZero;
  if (rule.is_bool) {
    mark_selected(reinterpret_cast<const uint8_t*>(row), length, keeps_zero, bits);
  } else {
    mark_selected(floats, length, keeps_zero, bits);
  }
  return false;
}

}  // namespace
}  // namespace keel::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::core {

HWY_EXPORT(mark_kept_keys);

namespace decoder {
namespace {

// The number that every score becomes, if the row has nothing but one that swamps any score.
std::optional<float> swamping_addend(const float* row, int64_t length) {
  constexpr float kSwamping = -0x1p60F;
  const auto is_alike = [&](float x) { return x == row[0]; };
  if (row[0] <= kSwamping && std::all_of(row, row + length, is_alike)) return row[0];
  return std::nullopt;
}

void keep_first(int64_t keys, std::span<uint64_t> bits) {
  for (uint64_t& word : bits) {
    word = keys > 0 ? key_bits(0, std::min(keys, kKeysPerWord)) : 0;
    keys -= kKeysPerWord;
  }
}

MaskEffect mark_keys(const MaskRule& rule, const std::byte* row, int64_t length, bool may_hide,
                     std::span<uint64_t> bits) {
  const bool adds = rule.kind == MaskRule::Kind::kAdds;
  if (row == nullptr || !may_hide || (!adds && !(rule.fill < -kHidingGap))) {
    keep_first(length, bits);
    return row != nullptr ? MaskEffect::kChanges : MaskEffect::kNone;
  }
  std::optional<float> common_score;
  if (adds) common_score = swamping_addend(reinterpret_cast<const float*>(row), length);
  if (!common_score) {
    const bool changes = HWY_DYNAMIC_DISPATCH(mark_kept_keys)(rule, row, length, bits.data());
    if (std::ranges::any_of(bits, [](uint64_t word) { return word != 0; }))
      return changes ? MaskEffect::kChanges : MaskEffect::kNone;
    common_score = rule.fill;
  }
  // The softmax of nothing but minus infinity is NaN, for which one key is as good as all.
  const bool is_finite = std::isfinite(*common_score);
  keep_first(is_finite ? length : 1, bits);
  return is_finite ? MaskEffect::kLevels : MaskEffect::kChanges;
}

}  // namespace
}  // namespace decoder

void decoder::find_kept_keys(const MaskRule& rule, const std::byte* row, int64_t length,
                             bool may_hide, uint64_t* words) {
  const std::span bits(words + KeptKeys::kFirstBits, words + KeptKeys::words_for(length));
  words[KeptKeys::kEffect] = static_cast<uint64_t>(mark_keys(rule, row, length, may_hide, bits));
  int64_t first = 0;
  while (bits[first] == 0) ++first;
  int64_t last = std::ssize(bits) - 1;
  while (bits[last] == 0) --last;
  words[KeptKeys::kBegin] = first * kKeysPerWord + std::countr_zero(bits[first]);
  words[KeptKeys::kEnd] = (last + 1) * kKeysPerWord - std::countl_zero(bits[last]);
}

KeptKeysAttributes decoder::distinct_rows(const StridedMatrices& mask, const MaskRule& rule) {
  KeptKeysAttributes distinct{mask, rule};
  std::vector<int64_t>& offsets = distinct.mask.offsets;
  std::ranges::sort(offsets);
  offsets.erase(std::unique(offsets.begin(), offsets.end()), offsets.end());
  if (mask.row_stride == 0) distinct.mask.rows = 1;
  return distinct;
}

}  // namespace keel::core
#endif
