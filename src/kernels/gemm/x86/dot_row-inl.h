// The tiles of dot_microkernel-inl.h for a lone row.
#if defined(KEEL_GEMM_DOT_ROW_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KEEL_GEMM_DOT_ROW_INL_H
#undef KEEL_GEMM_DOT_ROW_INL_H
#else
#define KEEL_GEMM_DOT_ROW_INL_H
#endif

#include <cstdint>

#include "src/kernels/gemm/x86/dot_block-inl.h"

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
HWY_BEFORE_NAMESPACE();
namespace keel::core::gemm::HWY_NAMESPACE {

// Writes the sums of a lone row with kPanels whole panels, which it reads side by side.
template <typename Instruction, int kPanels>
HWY_INLINE void sum_row_streams(const std::byte* a, Bytes flip, const std::byte* panels, int64_t k,
                                int32_t* out) {
  const auto* w = reinterpret_cast<const uint8_t*>(panels);
  const int64_t panel_bytes = k * kPanelColumns;
  Ints sums[2 * kPanels];
  HWY_UNROLL(16)
  for (Ints& sum : sums) sum = hn::Zero(kI32);
  HWY_UNROLL(1)
  for (const std::byte* end = a + k; a != end; a += kQuad, w += kQuadStepBytes) {
    const Bytes inputs = hn::Xor(broadcast_word(kU8, a), flip);
    HWY_UNROLL(16)
    for (int v = 0; v < 2 * kPanels; ++v) {
      sums[v] = Instruction::add_quads(
          sums[v], inputs, hn::Load(kU8, w + v / 2 * panel_bytes + v % 2 * kVectorBytes));
    }
  }
  HWY_UNROLL(16)
  for (int v = 0; v < 2 * kPanels; ++v) hn::StoreU(sums[v], kI32, out + v * kLanes);
}

// Multiplies a lone row with groups of panels from `column` on, and returns the first column left.
template <typename Instruction, int kPanels = kHas32Registers ? 8 : 4>
HWY_INLINE int64_t multiply_row_streams(const DotBlock& block, int64_t column, Bytes flip,
                                        const Narrower& narrow) {
  constexpr int64_t kColumns = kPanels * kPanelColumns;
  const Columns& columns = block.columns;
  for (; columns.count - column > kColumns - kLanes; column += kColumns) {
    int32_t sums[kColumns];
    sum_row_streams<Instruction, kPanels>(
        block.rows.data, flip, columns.panels + column * columns.column_bytes, columns.k, sums);
    HWY_UNROLL(1)
    for (int64_t at = 0; at < kColumns; at += 4 * kLanes) {
      IntegerTile<DotProducts, 1, 4> tile(block.rows, 0, columns, column + at);
      tile.start(block.sink.kind);
      if (block.has_row_terms) tile.subtract_row_terms();
      HWY_UNROLL(4)
      for (int v = 0; v < 4; ++v)
        tile.sum(v) = hn::Add(tile.sum(v), hn::LoadU(kI32, sums + at + v * kLanes));
      tile.store(block.sink.kind, block.sink, narrow);
    }
  }
  if constexpr (kPanels > 4)
    return multiply_row_streams<Instruction, 4>(block, column, flip, narrow);
  return column;
}

// A lone row takes as long as its weights take to arrive. Two steps of K have sums of their own, so
// that no dot product waits for the one before.
template <typename Instruction, int kVectors>
HWY_INLINE void multiply_row_tile(const DotBlock& block, int64_t column, Bytes flip,
                                  const Narrower& narrow, Lookahead& ahead) {
  constexpr int64_t kStepBytes = kVectors * kVectorBytes;
  IntegerTile<DotProducts, 1, kVectors> tile(block.rows, 0, block.columns, column);
  tile.start(block.sink.kind);
  if (block.has_row_terms) tile.subtract_row_terms();
  const std::byte* a = block.rows.data;
  const uint8_t* w = tile.panel();
  const auto add = [&](Ints& sum, int64_t step, int vector) KEEL_INLINE_LAMBDA {
    sum = Instruction::add_quads(sum, hn::Xor(broadcast_word(kU8, a + step * kQuad), flip),
                                 hn::Load(kU8, w + step * kStepBytes + vector * kVectorBytes));
  };
  Ints odd[kVectors];
  HWY_UNROLL(2)
  for (Ints& sum : odd) sum = hn::Zero(kI32);
  int64_t left = block.columns.k;
  HWY_UNROLL(1)
  for (; left >= 2 * kQuad; left -= 2 * kQuad, a += 2 * kQuad, w += 2 * kStepBytes) {
    prefetch_to_l2(ahead.at);
    ahead.at += 2 * ahead.step;
    HWY_UNROLL(2)
    for (int v = 0; v < kVectors; ++v) {
      add(tile.sum(v), 0, v);
      add(odd[v], 1, v);
    }
  }
  HWY_UNROLL(2)
  for (int v = 0; v < kVectors; ++v) {
    if (left > 0) add(odd[v], 0, v);
    tile.sum(v) = hn::Add(tile.sum(v), odd[v]);
  }
  if (left > 0) ahead.at += ahead.step;
  tile.store(block.sink.kind, block.sink, narrow);
}

template <typename Instruction>
HWY_NOINLINE void multiply_lone_row(const Gemm& gemm, const Block& part) {
  const DotBlock block = dot_block(gemm, part);
  const Bytes flip = hn::Set(kU8, gemm.a.encodings->flip);
  const Narrower narrow(block.sink.range);
  int64_t column = 0;
  if (reads_many_streams(gemm.config))
    column = multiply_row_streams<Instruction>(block, column, flip, narrow);
  Lookahead ahead =
      just_ahead(gemm.config, block.columns.panels + column * gemm.config.column_bytes, 1);
  for (; block.columns.count - column > kLanes; column += kPanelColumns) {
    multiply_row_tile<Instruction, 2>(block, column, flip, narrow, ahead);
  }
  if (column < block.columns.count) {
    multiply_row_tile<Instruction, 1>(block, column, flip, narrow, ahead);
  }
}

}  // namespace keel::core::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif  // Include guard
