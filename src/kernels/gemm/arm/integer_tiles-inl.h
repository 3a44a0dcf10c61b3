// The loops of Arm's 8-bit microkernels, around a Method of multiplying bytes:
//
//   static constexpr bool kIsSigned;    // Whether both operands are int8, or both uint8.
//   static constexpr int kGroupRows;    // As in SumLayout. With 2, A is packed in pairs of rows.
//   static constexpr int kColumnBytes;  // So many weights of a column lie together in a panel.
//   static constexpr int kLongestStep;  // 8 or 16.
//   // Adds the products of a step of kLength along K. `a` has the address of each group of rows.
//   // It moves `weights` on to the next step.
//   template <int kLength, typename Tile>
//   static void accumulate(Tile& sums, const uint8_t* const* a, const uint8_t*& weights);
//   // Adds the bytes under a mask of ones to the lanes of `sums`.
//   static uint32x4_t add_bytes(uint32x4_t sums, uint8x16_t bytes, uint8x16_t mask);
//
// The signed form takes symmetric weights. The unsigned one takes any, and makes up for their zero
// point with a term for each row. A file defines KEEL_METHOD_TARGET as the attribute that its
// Method needs, and then includes this one.
#pragma once

#if defined(__aarch64__)

#include <algorithm>

#include <optional>

#include "base/arithmetic.h"
#include "src/kernels/gemm/arm/integer_epilogues.h"
#include "src/kernels/gemm/arm/integer_operands.h"

namespace keel::core::gemm::arm {

template <typename Method>
inline constexpr int kShortestStep = std::max(Method::kColumnBytes, 4);

// Whether the rows of A can be read where they are, a line at a time, without gathering them first.
template <typename Method>
bool has_plain_lines(const Gemm& gemm, const Lhs& a) {
  if (byte_rows_per_row(gemm.config.b.type) != 1) return false;
  if (a.segments.size() > 1 && (a.k % kShortestStep<Method> != 0 || a.k < 16)) return false;
  const bool is_one_line = a.line_rows >= gemm.m;
  // Packing pairs can flip their bytes, but no pair may span two lines.
  if constexpr (Method::kGroupRows == 2) {
    return (Method::kIsSigned || flip_of(gemm) == 0) && (is_one_line || a.line_rows % 2 == 0);
  }
  return flip_of(gemm) == 0 && (is_one_line || a.line_rows >= 2 * kTileRows);
}

template <typename Method, int kRows>
KEEL_METHOD_TARGET KEEL_TILE_INLINE void sum_some_rows(const ByteRows& rows, const uint8_t* first,
                                                       uint8x16_t last_mask, uint32_t factor,
                                                       int32_t* terms) {
  uint32x4_t sums[kRows];
  KEEL_TILE_FOR(r, kRows) sums[r] = vdupq_n_u32(0);
  for (const int64_t segment : rows.segments) {
    int64_t k = segment;
    for (; k + 16 < segment + rows.length; k += 16) {
      KEEL_TILE_FOR(r, kRows) {
        sums[r] = Method::add_bytes(sums[r], vld1q_u8(first + r * rows.stride + k), vdupq_n_u8(1));
      }
    }
    KEEL_TILE_FOR(r, kRows) {
      sums[r] = Method::add_bytes(sums[r], vld1q_u8(first + r * rows.stride + k), last_mask);
    }
  }
  if constexpr (kRows == 1) {
    *terms = static_cast<int32_t>(vaddvq_u32(sums[0]) * factor);
  } else {
    const uint32x4_t all = vpaddq_u32(vpaddq_u32(sums[0], sums[1]), vpaddq_u32(sums[2], sums[3]));
    vst1q_s32(terms, vreinterpretq_s32_u32(vmulq_n_u32(all, factor)));
  }
}

// Writes the sum of each row, times `factor`.
template <typename Method>
KEEL_METHOD_TARGET void sum_rows(const ByteRows rows, uint32_t factor, int32_t* terms) {
  static constexpr uint8_t kOnesThenZeros[32] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
  const uint8x16_t last_mask = vld1q_u8(kOnesThenZeros + (-rows.length & 15));
  int64_t r = 0;
  for (; r + 4 <= rows.count; r += 4) {
    sum_some_rows<Method, 4>(rows, rows.data + r * rows.stride, last_mask, factor, terms + r);
  }
  for (; r < rows.count; ++r) {
    sum_some_rows<Method, 1>(rows, rows.data + r * rows.stride, last_mask, factor, terms + r);
  }
}

// Methods for pairs of rows gather into the notes, and pack from there.
template <typename Method>
void pack_rows(const Gemm& gemm, IndexRange rows, const PackedLhs& packed) {
  constexpr bool kPacksPairs = Method::kGroupRows == 2;
  const auto finish = [&](const ByteRows& some, int64_t row, uint8_t flip, int64_t row_bytes) {
    if constexpr (!Method::kIsSigned) {
      sum_rows<Method>(some, gemm.config.b.encoding.zero_point, packed.terms + row);
    }
    if constexpr (kPacksPairs)
      interleave_pairs(some, flip, packed.data + row * row_bytes, row_bytes);
  };
  const Lhs a = in_long_lines(gemm.a);
  if (!has_plain_lines<Method>(gemm, a)) {
    std::byte* data = kPacksPairs ? packed.notes : packed.data;
    gather_rows(gemm, rows, data);
    const ByteRows gathered = gathered_rows(gemm.config, data, packed.count);
    finish(gathered, 0, 0, gathered.stride);
  } else if constexpr (kPacksPairs || !Method::kIsSigned) {
    for (LineCursor line(a, rows); line.count() > 0; line.advance()) {
      finish(rows_of_line(a, line), line.row(), flip_of(gemm), packed.stride);
    }
  }
}

template <typename Method, int kLength, typename Tile>
KEEL_METHOD_TARGET KEEL_TILE_INLINE void take_step(Tile& sums, const uint8_t*& a, int64_t stride,
                                                   const uint8_t*& weights) {
  const uint8_t* groups[Tile::kGroups];
  KEEL_TILE_FOR(g, Tile::kGroups) groups[g] = a + g * Method::kGroupRows * stride;
  Method::template accumulate<kLength>(sums, groups, weights);
  a = afresh(a + kLength * Method::kGroupRows);
}

// The next rows of a panel, with their first segment at `a`, and their part of C.
template <typename Epilogue>
struct RowCursor {
  const uint8_t* a;
  int64_t row;  // In the block.
  typename Epilogue::Output out;
};

// `rows.length` is a multiple of the shortest step.
template <typename Method, typename Layout, int kRows, typename Epilogue>
KEEL_METHOD_TARGET KEEL_TILE_INLINE void multiply_tile(const ByteRows& rows, const uint8_t* weights,
                                                       const Epilogue& epilogue,
                                                       RowCursor<Epilogue>& next) {
  constexpr int kLongest = Method::kLongestStep;
  Sums<Layout, kRows> sums;
  epilogue.start(sums, next.row);
  const uint8_t* a = next.a;
  for (const int64_t* segment = rows.segments.data();;) {
    const uint8_t* end = a + (rows.length & -kLongest) * Method::kGroupRows;
#pragma GCC unroll 1
    while (a != end) take_step<Method, kLongest>(sums, a, rows.stride, weights);
    if (kLongest > 8 && (rows.length & 8) != 0) take_step<Method, 8>(sums, a, rows.stride, weights);
    if constexpr (kShortestStep<Method> == 4) {
      if ((rows.length & 4) != 0) take_step<Method, 4>(sums, a, rows.stride, weights);
    }
    // Pairs of rows are always packed, into one segment.
    if (Method::kGroupRows == 2 || segment == &rows.segments.back()) [[likely]]
      break;
    a += segment[1] - segment[0] - rows.length;
    ++segment;
  }
  epilogue.finish(sums, next.row, next.out);
  next.a += kRows * rows.stride;
  next.row += kRows;
  next.out.skip(kRows / Epilogue::kFewestRows);
}

// What whole tiles leave of `rows`, in ever lower ones.
template <typename Method, typename Layout, int kRows, typename Epilogue>
KEEL_METHOD_TARGET KEEL_TILE_INLINE void multiply_rest(const ByteRows& rows, const uint8_t* weights,
                                                       const Epilogue& epilogue,
                                                       RowCursor<Epilogue>& next) {
  if constexpr (kRows >= Epilogue::kFewestRows) {
    if ((rows.count & kRows) != 0)
      multiply_tile<Method, Layout, kRows>(rows, weights, epilogue, next);
    multiply_rest<Method, Layout, kRows / 2>(rows, weights, epilogue, next);
  }
}

// `row` is the index of the first of the `given` rows in their block.
template <typename Method, typename Layout, typename Epilogue>
KEEL_METHOD_TARGET __attribute__((noinline)) void multiply_rows(const ByteRows& given,
                                                                const uint8_t* weights,
                                                                const Epilogue& epilogue,
                                                                int64_t row) {
  constexpr int kRows = Epilogue::kMostRows;
  // Copies, which no store of bytes can alias.
  const ByteRows rows = given;
  RowCursor<Epilogue> next{rows.data + rows.segments[0], row, epilogue.output()};
  next.out.skip(row / Epilogue::kFewestRows);
  for (int64_t tiles = static_cast<uint64_t>(rows.count) / kRows; tiles > 0; --tiles) {
    multiply_tile<Method, Layout, kRows>(rows, weights, epilogue, next);
  }
  multiply_rest<Method, Layout, kRows / 2>(rows, weights, epilogue, next);
}

// Multiplies all the rows of a block with one panel after another.
template <typename Method>
class BlockProduct {
 public:
  BlockProduct(const Gemm& gemm, const Block& block)
      : gemm_(gemm),
        block_(block),
        first_rows_(gathered_rows(gemm.config, block.a.data, block.a.count)) {
    const Lhs a = in_long_lines(gemm.a);
    if (Method::kGroupRows == 1 && has_plain_lines<Method>(gemm, a)) {
      first_rows_ = rows_of_line(a, first_line_.emplace(a, block.rows));
    }
    first_rows_.length = round_up<int64_t>(first_rows_.length, kShortestStep<Method>);
  }

  static void run(const Gemm& gemm, const Block& block) {
    const BlockProduct product(gemm, block);
    const int64_t panel_bytes = gemm.config.panel_bytes;
    int64_t column = block.columns.begin;
    const auto* panel = static_cast<const uint8_t*>(gemm.b) + column / kPanelColumns * panel_bytes;
    for (; column + kPanelColumns / 2 < block.columns.end; column += kPanelColumns) {
      product.multiply_panel<SumLayout<Method::kGroupRows, kPanelColumns>>(panel, column);
      panel += panel_bytes;
    }
    if (column < block.columns.end) {
      product.multiply_panel<SumLayout<Method::kGroupRows, kPanelColumns / 2>>(panel, column);
    }
  }

 private:
  template <typename Layout, typename Epilogue>
  KEEL_TILE_INLINE void multiply_with(const uint8_t* panel, int64_t column) const {
    const Epilogue epilogue(gemm_, block_, column);
    const uint8_t* weights = panel + sizeof(PanelHeader);
    multiply_rows<Method, Layout>(first_rows_, weights, epilogue, 0);
    if (Method::kGroupRows == 2 || first_rows_.count >= block_.a.count) return;
    ByteRows rows = first_rows_;
    LineCursor line = *first_line_;
    for (line.advance(); line.count() > 0; line.advance()) {
      rows.data = line.data<uint8_t>();
      rows.count = line.count();
      multiply_rows<Method, Layout>(rows, weights, epilogue, line.row());
    }
  }

  template <typename Layout>
  KEEL_TILE_INLINE Rounding rounding_for(const uint8_t* panel, int64_t column) const {
    // So few rows would not make up for the choice.
    if (block_.a.count < 3 * kTileRows) return Rounding::kSaturating;
    const auto* header = reinterpret_cast<const PanelHeader*>(panel);
    const IntegerEpilogue& epilogue = *gemm_.integer_epilogue;
    return choose_rounding<Layout::kColumns>(epilogue.initial_sums + column, header->lowest,
                                             header->highest, epilogue.scales + column,
                                             epilogue.range);
  }

  template <typename Layout, Rounding kRounding>
  using Bytes = ByteEpilogue<Layout, kRounding, !Method::kIsSigned>;

  template <typename Layout>
  KEEL_TILE_INLINE void multiply_panel(const uint8_t* panel, int64_t column) const {
    using enum Rounding;
    if constexpr (Method::kIsSigned) {
      switch (gemm_.config.b.type) {
        case GemmType::kDynamicInt8:
          return multiply_with<Layout, FloatEpilogue<Layout>>(panel, column);
        case GemmType::kInt16: return multiply_with<Layout, Int16Epilogue<Layout>>(panel, column);
        case GemmType::kDynamicInt16:
          return multiply_with<Layout, DynamicInt16Epilogue<Layout>>(panel, column);
        default: break;
      }
    }
    switch (rounding_for<Layout>(panel, column)) {
      case kRectified: return multiply_with<Layout, Bytes<Layout, kRectified>>(panel, column);
      case kBounded: return multiply_with<Layout, Bytes<Layout, kBounded>>(panel, column);
      default: return multiply_with<Layout, Bytes<Layout, kSaturating>>(panel, column);
    }
  }

  const Gemm& gemm_;
  const Block& block_;
  ByteRows first_rows_;  // All of them, unless they are read in place and span several lines.
  std::optional<LineCursor> first_line_;
};

// The microkernel of a Method. `name` also stands for its layout of B.
template <typename Method>
constexpr Microkernel integer_microkernel(const char* name, Features needs) {
  using enum GemmType;
  constexpr bool kIsSigned = Method::kIsSigned;
  return {
      .name = name,
      .types = kIsSigned ? type_set(kInt8, kInt16, kDynamicInt8, kDynamicInt16) : type_set(kInt8),
      .needs = needs,
      .mr = kTileRows,
      .nr = kPanelColumns,
      .kr = kShortestStep<Method>,
      .lhs = {gathered_row_bytes, pack_rows<Method>,
              Method::kGroupRows == 2 ? gathered_row_bytes : nullptr},
      .rhs = {.name = name,
              .panel_bytes = panel_bytes,
              .pack = pack_panel<Method::kColumnBytes>,
              .unpack = kIsSigned ? unpack_column<Method::kColumnBytes> : nullptr},
      .run = BlockProduct<Method>::run,
      .accepts = [](const RhsFormat& b) { return !kIsSigned || b.int8_zero_point() == 0; },
      .lhs_origin = kIsSigned ? 128 : 0};
}

}  // namespace keel::core::gemm::arm

#endif  // defined(__aarch64__)
