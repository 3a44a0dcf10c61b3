// What the SME microkernels share. A step of K is one 32-bit word of each row and column: a float,
// or four bytes. ZA holds a tile of C that is two vectors high and two wide, in these quarters:
//
//   0 1
//   2 3
//
// A panel of B has the words of its columns side by side, for one step after another. A is packed
// the same way, in panels of a tile's rows.
#pragma once

#include "src/kernels/gemm/sme/streaming.h"

#ifdef KEEL_HAS_SME

#include "src/kernels/gemm/microkernel.h"

namespace keel::core::gemm::sme {

int64_t lhs_row_bytes(const Config& config);
int64_t panel_bytes(const Config& config);

// Packs floats as they are, and bytes as int8.
void pack_rows(const Gemm& gemm, IndexRange rows, const PackedLhs& packed);
int64_t lhs_note_bytes(const Config& config);

inline constexpr LhsLayout kLhsLayout = {lhs_row_bytes, pack_rows, lhs_note_bytes};

// One call's part of the GEMM, as plain numbers for streaming code.
struct Product {
  Product(const Gemm& gemm, const Block& block)
      : a(reinterpret_cast<const uint32_t*>(block.a.data)),
        b(static_cast<const uint32_t*>(gemm.b)),
        steps(gemm.config.lhs_row_bytes / 4),
        rows(block.rows),
        columns(block.columns) {}

  const uint32_t* a;
  const uint32_t* b;
  int64_t steps;
  IndexRange rows;
  IndexRange columns;
};

// The part of C that ZA holds, or that two quarters of it side by side hold.
struct Tile {
  int64_t row;
  int64_t rows;
  int64_t column;
  int64_t columns;
};

// Whether one vector holds a step of both halves of a panel, as in int4.cc. Such a Method also has
// `weights_of(job, column)`.
template <typename Method>
constexpr bool kHasNibbles = requires { Method::kHasNibbles; };

// A Method has these static functions, of which the first two are templates of the quarter:
//   start(job, column)      sets a quarter of zeros to the sums that its columns start from,
//   add(row_words, column_words)   adds an outer product to it, and
//   finish<left, is_wide>(job, tile)   writes quarter `left` to C, and if wide the next one too.
template <typename Method, bool kIsTall, bool kIsWide>
KEEL_SME_INLINE void multiply_tile(const typename Method::Job& job, const uint32_t* a,
                                   const uint32_t* b, const Tile& tile) KEEL_STREAMING {
  constexpr int kUnroll = 4;
  constexpr int kStepVectors = kHasNibbles<Method> ? 1 : 2;  // Of B.
  const auto lanes = static_cast<int64_t>(svcntw());
  const svbool_t all = svptrue_b32();
  svzero_za();
  Method::template start<0>(job, tile.column);
  if (kIsWide) Method::template start<1>(job, tile.column + lanes);
  if (kIsTall) Method::template start<2>(job, tile.column);
  if (kIsTall && kIsWide) Method::template start<3>(job, tile.column + lanes);

  const svuint32_t low_nibbles = svdup_u32(0x0F0F'0F0F);
  const auto step = [&](int64_t i) KEEL_STREAMING_LAMBDA {
    const svuint32_t top = svld1_vnum(all, a, 2 * i);
    const svuint32_t bottom = svld1_vnum(all, a, 2 * i + 1);
    const svuint32_t right = svld1_vnum(all, b, kStepVectors * i + kStepVectors - 1);
    const svuint32_t left =
        kHasNibbles<Method> ? svand_x(all, right, low_nibbles) : svld1_vnum(all, b, 2 * i);
    Method::template add<0>(top, left);
    if (kIsWide) Method::template add<1>(top, right);
    if (kIsTall) Method::template add<2>(bottom, left);
    if (kIsTall && kIsWide) Method::template add<3>(bottom, right);
  };
  int64_t steps = job.product.steps;
#pragma nounroll
  for (; steps >= kUnroll;
       steps -= kUnroll, a += 2 * kUnroll * lanes, b += kStepVectors * kUnroll * lanes) {
#pragma unroll
    for (int i = 0; i < kUnroll; ++i) step(i);
  }
#pragma nounroll
  for (; steps > 0; --steps, a += 2 * lanes, b += kStepVectors * lanes) step(0);

  Method::template finish<0, kIsWide>(
      job, {tile.row, kIsTall ? lanes : tile.rows, tile.column, tile.columns});
  if (kIsTall) {
    Method::template finish<2, kIsWide>(
        job, {tile.row + lanes, tile.rows - lanes, tile.column, tile.columns});
  }
}

template <typename Method, bool kIsWide>
KEEL_SME_INLINE void multiply_panel(const typename Method::Job& job, int64_t column,
                                    int64_t columns) KEEL_STREAMING {
  const Product& product = job.product;
  const auto lanes = static_cast<int64_t>(svcntw());
  const uint32_t* a = product.a;
  const uint32_t* b = nullptr;
  if constexpr (kHasNibbles<Method>) {
    b = Method::weights_of(job, column);
  } else {
    b = product.b + column * product.steps;
  }
  int64_t row = product.rows.begin;
  for (; product.rows.end - row > lanes; row += 2 * lanes, a += 2 * lanes * product.steps) {
    const int64_t rest = product.rows.end - row;
    const Tile tile{row, rest < 2 * lanes ? rest : 2 * lanes, column, columns};
    multiply_tile<Method, true, kIsWide>(job, a, b, tile);
  }
  if (row < product.rows.end) {
    multiply_tile<Method, false, kIsWide>(job, a, b,
                                          {row, product.rows.end - row, column, columns});
  }
}

template <typename Method>
KEEL_SME void multiply_panels(const typename Method::Job& __restrict job) KEEL_STREAMING {
  const auto lanes = static_cast<int64_t>(svcntw());
  const int64_t end = job.product.columns.end;
  int64_t column = job.product.columns.begin;
  for (; end - column > lanes; column += 2 * lanes) {
    multiply_panel<Method, true>(job, column, end - column);
  }
  if (column < end) multiply_panel<Method, false>(job, column, end - column);
}

// Visits a quarter's first rows. Unrolled, the instructions hold the small offsets themselves.
template <typename Visit>
KEEL_SME_INLINE void for_each_slice(int64_t count, const Visit& visit) KEEL_STREAMING {
  constexpr uint32_t kUnroll = 4;
  uint32_t slice = 0;
#pragma nounroll
  for (; slice + kUnroll <= count; slice += kUnroll) {
#pragma unroll
    for (uint32_t offset = 0; offset < kUnroll; ++offset) visit(slice + offset);
  }
#pragma nounroll
  for (; slice < count; ++slice) visit(slice);
}

}  // namespace keel::core::gemm::sme

#endif
