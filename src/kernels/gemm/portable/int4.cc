// Dynamic int4 and int2 in Highway, for a CPU's baseline instructions. A row holds int8 with their
// zero point, in kFieldOrder.
#include "src/kernels/gemm/highway_microkernels.h"
#include "src/kernels/gemm/integer_tile-inl.h"
#include "src/kernels/gemm/low_bit_words.h"

HWY_BEFORE_NAMESPACE();
namespace keel::core::gemm::HWY_NAMESPACE {
namespace {

constexpr int kVectors = kPanelColumns / kLanes;

// Puts a row in kFieldOrder, and sums its runs.
template <int kBits>
void arrange(uint8_t* row, int64_t runs, int64_t run_length, int32_t* run_sums) {
  const hn::CappedTag<uint8_t, kLowBitStep> step;
  const hn::Repartition<uint64_t, decltype(step)> wide;
  const auto order = hn::LoadDup128(step, kFieldOrder<kBits>);
  for (int64_t run = 0; run < runs; ++run) {
    auto sums = hn::Zero(wide);
    for (const uint8_t* end = row + run_length; row != end; row += hn::Lanes(step)) {
      const auto bytes = hn::LoadU(step, row);
      sums = hn::Add(sums, hn::SumsOf8(bytes));
      hn::StoreU(hn::Xor(hn::TableLookupBytes(bytes, order), hn::Set(step, 128)), step, row);
    }
    run_sums[run] = static_cast<int32_t>(hn::ReduceSum(wide, sums) - 128 * run_length);
  }
}

template <int kBits>
void pack_rows(const Gemm& gemm, IndexRange rows, const PackedLhs& packed) {
  const LowBitLayout layout(gemm.config);
  gather_bytes(gemm, rows, packed, 0);
  for (int64_t r = 0; r < packed.count; ++r) {
    arrange<kBits>(reinterpret_cast<uint8_t*>(packed.data + r * packed.stride), layout.runs,
                   layout.run_length,
                   reinterpret_cast<int32_t*>(packed.notes + r * gemm.config.lhs_note_bytes));
  }
  note_block_sums(gemm, rows, packed);
}

// Adds the products of one step of K.
template <int kBits, int kRows>
HWY_INLINE void add_step(Ints (&sums)[kRows][kVectors], const uint8_t* words, const std::byte* a,
                         int64_t stride) {
  constexpr int kEightsPerWord = 4 / kBits;
  const Bytes mask = hn::Set(kU8, (1 << kBits) - 1);
  HWY_UNROLL(2)
  for (int v = 0; v < kVectors; ++v) {
    // Sixteen products of at most 15 * 128 cannot overflow an int16.
    Shorts pairs[kRows];
    HWY_UNROLL(8)
    for (Shorts& pair : pairs) pair = hn::Zero(kI16);
    HWY_UNROLL(4)
    for (int i = 0; i < kLowBitStep / 8; ++i) {
      Bytes both = hn::LoadU(kU8, words + (i / kEightsPerWord * kVectors + v) * kVectorBytes);
      if (kBits == 2) both = i % 2 == 0 ? hn::And(both, hn::Set(kU8, 15)) : hn::ShiftRight<4>(both);
      const Bytes low = hn::And(both, mask);
      const Bytes high = hn::ShiftRight<kBits>(both);
      HWY_UNROLL(8)
      for (int r = 0; r < kRows; ++r) {
        const auto even = broadcast_word(kI8, a + r * stride + 8 * i);
        const auto odd = broadcast_word(kI8, a + r * stride + 8 * i + 4);
        pairs[r] = hn::Add(pairs[r], hn::Add(hn::SatWidenMulPairwiseAdd(kI16, low, even),
                                             hn::SatWidenMulPairwiseAdd(kI16, high, odd)));
      }
    }
    HWY_UNROLL(8)
    for (int r = 0; r < kRows; ++r) {
      sums[r][v] = add_pairs(sums[r][v], pairs[r], hn::Set(kI16, 1));
    }
    // To keep the rows' words for the next vector would take more registers than there are.
    if (kRows > 1) asm volatile("" : "+r"(a));
  }
}

HWY_INLINE Floats load_floats(const uint8_t* floats, int vector) {
  return hn::LoadU(kF32, reinterpret_cast<const float*>(floats) + vector * kLanes);
}

HWY_INLINE Floats load_scales(const uint8_t* scales, int vector, bool are_halves) {
  if (!are_halves) return load_floats(scales, vector);
  const hn::Rebind<hwy::float16_t, decltype(kI32)> halves;
  const auto* first = reinterpret_cast<const hwy::float16_t*>(scales) + vector * kLanes;
  return hn::PromoteTo(kF32, hn::LoadU(halves, first));
}

// What B's zero points take off a row's total. A call would make every tile spill its totals.
HWY_INLINE Floats zero_point_excess(const uint8_t* panel, int vector, const LowBitLayout& layout,
                                    const int32_t* notes) {
  const auto* block_sums = reinterpret_cast<const float*>(notes + layout.runs);
  Floats excess = hn::Zero(kF32);
  HWY_UNROLL(1)
  for (int64_t block = 0; block < layout.blocks; ++block) {
    const uint8_t* zero_points = panel + layout.zero_points_at * (1 + block);
    excess = hn::MulAdd(load_floats(zero_points, vector), hn::Set(kF32, block_sums[block]), excess);
  }
  return excess;
}

// Adds the addend, clamps, and stores what lies within C.
HWY_INLINE void store_real(Floats real, const Gemm& gemm, int64_t row, int64_t column) {
  const IntegerEpilogue& epilogue = *gemm.integer_epilogue;
  const int64_t at = row * gemm.c_stride + column;
  if (epilogue.addend != nullptr) real = hn::Add(real, hn::LoadU(kF32, epilogue.addend + at));
  const Clamp bounds = epilogue.activation;
  store_up_to(clamp_real(real, hn::Set(kF32, bounds.min), hn::Set(kF32, bounds.max)), kF32,
              static_cast<float*>(gemm.c) + at, gemm.config.b.n - column);
}

// With `is_exact`, there is one run, and the row's zero point is taken off in integers.
template <int kBits, int kRows, bool kHasLhsBlocks>
HWY_NOINLINE void multiply_tile(const Gemm& gemm, const Block& block, const LowBitLayout& layout,
                                int64_t first_row, int64_t column, bool is_exact) {
  constexpr int64_t kStepBytes = kLowBitStep * kBits / 8 * kPanelColumns;
  constexpr int64_t kPrefetchBytes = 2048;
  const RhsFormat& b = gemm.config.b;
  const IntegerEpilogue& epilogue = *gemm.integer_epilogue;
  const int64_t runs = layout.runs;
  const int64_t note_words = gemm.config.lhs_note_bytes / int64_t{sizeof(int32_t)};
  const int64_t stride = block.a.stride;
  const auto* panel =
      static_cast<const uint8_t*>(gemm.b) + column / kPanelColumns * layout.panel_bytes;
  const uint8_t* next = panel + layout.weights_at;
  const std::byte* a = block.a.data + first_row * stride;
  const int32_t* notes = reinterpret_cast<const int32_t*>(block.a.notes) + first_row * note_words;
  Ints sums[kRows][kVectors];
  Floats totals[kRows][kVectors];
  const auto for_each_sum = [](const auto& visit) KEEL_INLINE_LAMBDA {
    HWY_UNROLL(16)
    for (int i = 0; i < kRows * kVectors; ++i) visit(i / kVectors, i % kVectors);
  };
  for_each_sum([&](int r, int v) KEEL_INLINE_LAMBDA { totals[r][v] = hn::Zero(kF32); });
  int64_t run = 0;
  do {
    for_each_sum([&](int r, int v) KEEL_INLINE_LAMBDA {
      sums[r][v] = hn::Set(kI32, -(1 << (kBits - 1)) * notes[r * note_words + run]);
    });
    for (const std::byte* end = a + layout.run_length; a != end;
         a += kLowBitStep, next += kStepBytes) {
      HWY_UNROLL(8)
      for (int64_t i = 0; i < kStepBytes; i += 64) __builtin_prefetch(next + kPrefetchBytes + i);
      add_step<kBits>(sums, next, a, stride);
    }
    for_each_sum([&](int r, int v) KEEL_INLINE_LAMBDA {
      const int64_t row = block.rows.begin + first_row + r;
      const Floats scales = kHasLhsBlocks ? hn::Set(kF32, gemm.a.block_scales[row * runs + run])
                                          : load_scales(next, v, b.has_half_scales);
      totals[r][v] = hn::MulAdd(hn::ConvertTo(kF32, sums[r][v]), scales, totals[r][v]);
    });
    if (!kHasLhsBlocks) next += layout.scale_bytes;
  } while (++run < runs);
  const uint8_t* last_scales = panel + layout.panel_bytes - layout.scale_bytes;
  for_each_sum([&](int r, int v) KEEL_INLINE_LAMBDA {
    const int64_t at = column + v * kLanes;
    if (at >= b.n) return;
    const int32_t zero_point = block.a.zero_points[first_row + r] - 128;
    const Floats scale = hn::Set(kF32, block.a.scales[first_row + r]);
    const Floats biases = hn::LoadU(kF32, epilogue.biases + at);
    Floats real;
    if (is_exact) {
      const Ints excess =
          hn::Mul(hn::LoadU(kI32, epilogue.initial_sums + at), hn::Set(kI32, zero_point));
      real = hn::MulAdd(hn::Mul(hn::ConvertTo(kF32, hn::Sub(sums[r][v], excess)), scale),
                        load_scales(last_scales, v, b.has_half_scales), biases);
    } else {
      if (kHasLhsBlocks) {
        real = hn::Mul(totals[r][v], load_scales(last_scales, v, b.has_half_scales));
      } else {
        const Floats zero = hn::Set(kF32, static_cast<float>(zero_point));
        real = hn::Sub(totals[r][v], hn::Mul(zero, load_floats(panel, v)));
      }
      if (HWY_UNLIKELY(b.has_zero_points)) {
        real = hn::Sub(real, zero_point_excess(panel, v, layout, notes + r * note_words));
      }
      real = hn::Add(hn::Mul(real, scale), biases);
    }
    store_real(real, gemm, block.rows.begin + first_row + r, at);
  });
}

template <int kBits, int kRows, bool kHasLhsBlocks = false>
void multiply_block(const Gemm& gemm, const Block& block) {
  const RhsFormat& b = gemm.config.b;
  if constexpr (kBits == 2 && !kHasLhsBlocks) {
    if (b.has_lhs_blocks) return multiply_block<kBits, kRows, true>(gemm, block);
  }
  const LowBitLayout layout(gemm.config);
  const bool is_exact = kRows > 1 && layout.blocks == 1 && !kHasLhsBlocks && !b.has_zero_points;
  for (int64_t column = block.columns.begin; column < block.columns.end; column += kPanelColumns) {
    int64_t r = 0;
    for (; r + kRows <= block.a.count; r += kRows) {
      multiply_tile<kBits, kRows, kHasLhsBlocks>(gemm, block, layout, r, column, is_exact);
    }
    for (; r < block.a.count; ++r) {
      multiply_tile<kBits, 1, kHasLhsBlocks>(gemm, block, layout, r, column, is_exact);
    }
  }
}

template <int kBits, int kRows>
constexpr Microkernel microkernel(const char* name) {
  return {.name = name,
          .types = type_set(GemmType::kDynamicLowBit),
          .mr = kRows,
          .nr = kPanelColumns,
          .kr = kLowBitStep,
          .lhs = {padded_row_bytes<1>, pack_rows<kBits>, low_bit_note_bytes},
          .rhs = kLowBitWords,
          .run = multiply_block<kBits, kRows>,
          .accepts = fits_low_bit_words<kBits>,
          .max_preferred_m = kRows == 1 ? 4 : 0,
          .lhs_origin = 128};
}

constexpr Microkernel kList[] = {
    microkernel<4, 1>("int4 GEMV"), microkernel<4, kTileRows>("int4 tiles"),
    microkernel<2, 1>("int2 GEMV"), microkernel<2, kTileRows>("int2 tiles")};
constexpr MicrokernelSpan kMicrokernels = kList;

}  // namespace
}  // namespace keel::core::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

KEEL_EXPORT_MICROKERNELS(add_portable_int4, &HWY_NAMESPACE::kMicrokernels)
