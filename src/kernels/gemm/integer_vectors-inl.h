// What the vector code of the integer kernels shares. Highway includes it once for each target.
#if defined(KEEL_GEMM_INTEGER_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KEEL_GEMM_INTEGER_VECTORS_INL_H
#undef KEEL_GEMM_INTEGER_VECTORS_INL_H
#else
#define KEEL_GEMM_INTEGER_VECTORS_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>
#include <cstring>

#include "src/kernels/gemm/encoding.h"

// Whether the code that is tuned to x86's multiply-adds and wide vectors is compiled.
#undef KEEL_QUANTIZED_TARGET
#define KEEL_QUANTIZED_TARGET (HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3_DL)

HWY_BEFORE_NAMESPACE();
namespace keel::core::quantized::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::ScalableTag<uint8_t> kU8;
inline constexpr hn::ScalableTag<int8_t> kI8;
inline constexpr hn::ScalableTag<int16_t> kI16;
inline constexpr hn::ScalableTag<int32_t> kI32;
inline constexpr hn::ScalableTag<float> kF32;
using Bytes = hn::Vec<decltype(kU8)>;
using Shorts = hn::Vec<decltype(kI16)>;
using Ints = hn::Vec<decltype(kI32)>;
using Floats = hn::Vec<decltype(kF32)>;

inline constexpr int64_t kLanes = hn::MaxLanes(kI32);
inline constexpr int64_t kVectorBytes = 4 * kLanes;

// Four bytes in every 32-bit lane.
template <typename Tag>
HWY_INLINE hn::Vec<Tag> broadcast_word(Tag tag, const void* address) {
  int32_t word = 0;
  std::memcpy(&word, address, sizeof(word));
  return hn::BitCast(tag, hn::Set(kI32, word));
}

// Adds to each lane the two products of its halves.
HWY_INLINE Ints add_pairs(Ints sum, Shorts a, Shorts b) {
#if HWY_ARCH_X86
  Ints unused = hn::Zero(kI32);
  return hn::ReorderWidenMulAccumulate(kI32, a, b, sum, unused);
#else
  return hn::Add(sum, hn::WidenMulPairwiseAdd(kI32, a, b));
#endif
}

// Ties go to even. The result must fit an int32.
HWY_INLINE Ints round_in_range(Floats steps) {
#if HWY_ARCH_X86
  return hn::NearestIntInRange(kI32, steps);
#else
  return hn::NearestInt(steps);
#endif
}

HWY_INLINE Ints scale_sums(Ints sums, Floats scales) {
  return round_in_range(hn::Mul(hn::ConvertTo(kF32, sums), scales));
}

// It keeps a NaN, as the x86 instructions do with their second operand.
HWY_INLINE Floats clamp_real(Floats real, Floats min, Floats max) {
  if constexpr (HWY_ARCH_X86) return hn::Min(max, hn::Max(min, real));
  return hn::IfThenElse(hn::Gt(real, max), max, hn::IfThenElse(hn::Lt(real, min), min, real));
}

// Stores the first `count` lanes, or all.
template <typename Tag>
HWY_INLINE void store_up_to(hn::Vec<Tag> vector, Tag tag, hn::TFromD<Tag>* out, int64_t count) {
  if (HWY_LIKELY(count >= static_cast<int64_t>(hn::MaxLanes(tag)))) {
    hn::StoreU(vector, tag, out);
  } else {
    hn::StoreN(vector, tag, out, static_cast<size_t>(count));
  }
}

// Turns four vectors of steps into one of stored bytes.
class Narrower {
 public:
  HWY_INLINE explicit Narrower(ByteRange range)
      : zero_point_(hn::Set(kI16, range.zero_point)),
        min_(hn::Set(kU8, range.min)),
        max_(hn::Set(kU8, range.max)),
        flip_(hn::Set(kU8, range.flip)) {}

  // Each block of 16 bytes gets the four lanes of that block of `a`, then of `b`, `c` and `d`.
  HWY_INLINE Bytes by_blocks(Ints a, Ints b, Ints c, Ints d) const {
    const Shorts low = hn::SaturatedAdd(hn::ReorderDemote2To(kI16, a, b), zero_point_);
    const Shorts high = hn::SaturatedAdd(hn::ReorderDemote2To(kI16, c, d), zero_point_);
    return hn::Xor(hn::Clamp(hn::ReorderDemote2To(kU8, low, high), min_, max_), flip_);
  }

  HWY_INLINE Bytes in_order(Ints a, Ints b, Ints c, Ints d) const {
    constexpr int kBlocks = kLanes / 4;
    HWY_ALIGN int32_t order[kLanes];
    for (int i = 0; i < kLanes; ++i) order[i] = i % kBlocks * 4 + i / kBlocks;
    const Ints words = hn::BitCast(kI32, by_blocks(a, b, c, d));
    return hn::BitCast(kU8, hn::TableLookupLanes(words, hn::SetTableIndices(kI32, order)));
  }

 private:
  Shorts zero_point_;
  Bytes min_;
  Bytes max_;
  Bytes flip_;
};

}  // namespace keel::core::quantized::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif  // Include guard
