// 8-bit weights on AVX2 and on AVX-512 without VNNI, for any M. Below, `a` and `w` have their zero
// points taken off.
#include "src/kernels/gemm/x86/early_avx512_target.h"

#include <algorithm>

#include "src/kernels/gemm/highway_microkernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/kernels/gemm/x86/int8_winograd.cc"
#include <hwy/foreach_target.h>

#include "src/kernels/gemm/integer_tile-inl.h"

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
HWY_BEFORE_NAMESPACE();
namespace keel::core::gemm::HWY_NAMESPACE {
namespace {

// Adds to `terms` the products of a packed panel with a row that repeats `pattern`.
template <typename Method>
void multiply_by_pattern(const PanelSource& source, const std::byte* panel, int16_t pattern,
                         int32_t* terms) {
  const Config& config = source.config;
  std::fill_n(reinterpret_cast<int16_t*>(source.scratch), config.padded_k, pattern);
  int32_t row_term = 0;
  multiply_panels<Method>(
      {.data = source.scratch, .count = 1, .terms = &row_term},
      {.panels = panel, .count = source.columns, .k = config.padded_k, .initial = terms},
      {.kind = Sink::Kind::kSums, .data = terms});
}

// Winograd's inner product, a0 w0 + a1 w1 = (a0 + w1)(a1 + w0) - a0 a1 - w0 w1, trades half of the
// multiplications for additions, which more of the CPU's ports can do. Columns hold int8, and rows
// hold int16 from which the zero point of those is taken too. The last two products are summed
// ahead, as the terms of a row and of a column.
struct Winograd : MethodDefaults {
  static constexpr bool kHasRowTerms = true;

  template <int kRows, int kVectors>
  static HWY_INLINE void accumulate(IntegerTile<Winograd, kRows, kVectors>& tile) {
    const auto step = [&](const std::byte* a, int64_t stride, const uint8_t* w) KEEL_INLINE_LAMBDA {
      const hn::Half<decltype(kI8)> half;
      Shorts pairs[2 * kVectors];
      HWY_UNROLL(4)
      for (int i = 0; i < 2 * kVectors; ++i) {
        const auto* bytes = reinterpret_cast<const int8_t*>(w) + i * 2 * kLanes;
        pairs[i] = hn::PromoteTo(kI16, hn::Load(half, bytes));
      }
      HWY_UNROLL(16)
      for (int i = 0; i < kRows * kVectors; ++i) {
        const std::byte* row = a + i / kVectors * stride;
        tile.sum(i) = add_pairs(tile.sum(i),
                                hn::Add(broadcast_word(kI16, row), pairs[kVectors + i % kVectors]),
                                hn::Add(broadcast_word(kI16, row + 4), pairs[i % kVectors]));
      }
    };
    tile.template for_each_step<4, 2, 1>(step);
  }
};

// Twice the term of a row, spread over the lanes.
HWY_INLINE Ints pair_products(const std::byte* row, int64_t length, Shorts offset) {
  const auto* values = reinterpret_cast<const int16_t*>(row);
  const auto add = [](Ints sum, Shorts a) HWY_ATTR {
    return add_pairs(sum, a, hn::BitCast(kI16, hn::Shuffle2301(hn::BitCast(kI32, a))));
  };
  Ints sum = hn::Zero(kI32);
  int64_t i = 0;
  for (; i + 2 * kLanes <= length; i += 2 * kLanes) {
    sum = add(sum, hn::Add(hn::LoadU(kI16, values + i), offset));
  }
  if (i == length) return sum;
  const Shorts last = hn::Add(hn::LoadU(kI16, values + i), offset);
  return add(sum, hn::IfThenElseZero(hn::FirstN(kI16, static_cast<size_t>(length - i)), last));
}

void pack_winograd_rows(const Gemm& gemm, IndexRange range, const PackedLhs& rows) {
  const int64_t length = gemm.config.b.k;
  const int32_t zero_point = gemm.config.b.int8_zero_point();
  gather_widened(gemm, range, rows, zero_point);
  const Shorts offset = hn::Set(kI16, static_cast<int16_t>(zero_point));
  std::byte* data = rows.data;
  const int64_t stride = rows.stride;
  const int64_t count = rows.count;
  // Padding meets weights of zero, but a stale number could overflow the sum with another weight.
  for (int64_t k = length; k < stride / 2; ++k) {
    for (int64_t r = 0; r < count; ++r) reinterpret_cast<int16_t*>(data + r * stride)[k] = 0;
  }
  for (int64_t r = 0; r < count; ++r) {
    const Ints products = pair_products(data + r * stride, stride / 2, offset);
    rows.terms[r] = hn::ReduceSum(kI32, hn::OddEven(hn::Zero(kI32), products));
  }
}

// A column's term cancels what a row of zeros would give.
void pack_winograd_pairs(const PanelSource& source, std::byte* panel, int32_t* terms) {
  pack_weights<int8_t, 2>(source, panel);
  const auto zeros = static_cast<int16_t>(-source.config.b.int8_zero_point());
  multiply_by_pattern<Winograd>(source, panel, zeros, terms);
  for (int64_t c = 0; c < source.columns; ++c) terms[c] = -terms[c];
}

// Only many columns make up for finding the terms of the rows.
bool is_large(const RhsFormat& b) { return b.n >= 48 && b.k >= 24; }

constexpr Microkernel kList[] = {
    {.name = "x86 Winograd inner products",
     .types = type_set(GemmType::kInt8, GemmType::kDynamicInt8),
     .needs = features_of(HWY_TARGET),
     .mr = kTileRows,
     .nr = kPanelColumns,
     .kr = 4,
     .lhs = {padded_row_bytes<2>, pack_winograd_rows},
     .rhs = {"x86 Winograd pairs", padded_panel_bytes<1>, pack_winograd_pairs},
     .run = multiply_block<Winograd>,
     .is_preferred = is_large}};
constexpr MicrokernelSpan kMicrokernels = kList;

}  // namespace
}  // namespace keel::core::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
KEEL_EXPORT_MICROKERNELS(add_x86_int8_winograd, HWY_CHOOSE_AVX3(kMicrokernels),
                         HWY_CHOOSE_AVX2(kMicrokernels))
#endif
