// The tiles of dot_microkernel-inl.h for several rows.
#if defined(KEEL_GEMM_DOT_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KEEL_GEMM_DOT_TILE_INL_H
#undef KEEL_GEMM_DOT_TILE_INL_H
#else
#define KEEL_GEMM_DOT_TILE_INL_H
#endif

#include <algorithm>
#include <bit>

#include "src/kernels/gemm/x86/dot_block-inl.h"

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
HWY_BEFORE_NAMESPACE();
namespace keel::core::gemm::HWY_NAMESPACE {

inline constexpr int kDotRows = kHas32Registers ? 8 : 6;
// A wide tile spans two panels. It takes a fifth fewer instructions for each product.
inline constexpr int kWideRows = 6;
inline constexpr int kWideVectors = 4;

template <typename Instruction, int kRows, int kVectors>
HWY_INLINE void multiply_dot_tile(const DotBlock& block, int64_t row, int64_t column,
                                  const Narrower& narrow, Lookahead& ahead) {
  IntegerTile<DotProducts, kRows, kVectors> tile(block.rows, row, block.columns, column);
  if (kRows >= kWideRows && block.sink.kind == Sink::Kind::kFloats) {
    tile.prefetch_floats_below(block.sink);
  }
  tile.start(block.sink.kind);
  if (block.has_row_terms) tile.subtract_row_terms();
  const int64_t stride = block.rows.stride;
  const std::byte* a = block.rows.data + row * stride;
  const uint8_t* w = tile.panel();
  constexpr int kFirstVectors = std::min(kVectors, 2);
  const uint8_t* end = w + block.columns.k * kFirstVectors * kLanes;
  const uint8_t* second = end;  // The next panel.
  HWY_UNROLL(1)
  do {
    HWY_UNROLL(2)
    for (int panel = 0; panel < std::max(kVectors / 2, 1); ++panel, ahead.at += ahead.step) {
      prefetch_to_l2(ahead.at);  // Where that skips a line, the CPU fetches it by itself.
    }
    HWY_UNROLL(24)
    for (int i = 0; i < kRows * kVectors; ++i) {
      const int v = i % kVectors;
      tile.sum(i) =
          Instruction::add_quads(tile.sum(i), broadcast_word(kU8, a + i / kVectors * stride),
                                 hn::Load(kU8, (v < 2 ? w : second) + v % 2 * kVectorBytes));
    }
    a += kQuad;
    w += kFirstVectors * kVectorBytes;
    second += (kVectors - kFirstVectors) * kVectorBytes;
  } while (w != end);
  tile.store(block.sink.kind, block.sink, narrow);
}

// Multiplies the `rows` with some panels: a strip of tiles side by side, and then the one below.
// The last rows get ever lower tiles. Wide tiles need all their vectors to have columns.
template <typename Instruction, int kRows, int kVectors>
HWY_NOINLINE Lookahead multiply_dot_strips(const DotBlock& HWY_RESTRICT block, IndexRange rows,
                                           IndexRange columns, Lookahead ahead) {
  const Narrower narrow(block.sink.range);
  // A tile of one vector is bound by its loads.
  constexpr bool kCanJoin = kHas32Registers && kRows == kDotRows;
  const bool joins = kCanJoin && block.joins_last_vector && columns.size() > kPanelColumns &&
                     (columns.size() - 1) % kPanelColumns < kLanes;
  const int64_t left_over = joins ? 3 * kLanes : kLanes;
  for (; rows.size() >= kRows; rows.begin += kRows) {
    int64_t column = columns.begin;
    for (; columns.end - column > left_over; column += kVectors * kLanes) {
      multiply_dot_tile<Instruction, kRows, kVectors>(block, rows.begin, column, narrow, ahead);
    }
    if (joins) {
      if constexpr (kCanJoin)
        multiply_dot_tile<Instruction, kRows, 3>(block, rows.begin, column, narrow, ahead);
    } else if (kVectors != kWideVectors && column < columns.end) {
      multiply_dot_tile<Instruction, kRows, 1>(block, rows.begin, column, narrow, ahead);
    }
  }
  if constexpr (kRows > 1) {
    constexpr int kFewerRows = std::bit_floor(unsigned{kRows - 1});
    if (rows.size() > 0) {
      return multiply_dot_strips<Instruction, kFewerRows, kVectors>(block, rows, columns, ahead);
    }
  }
  return ahead;
}

// With a short K the stores take the time, and narrow tiles write the rows of C in better order.
// With few rows memory does, and narrow tiles read B in order.
HWY_INLINE bool has_wide_tiles(const Config& config, int64_t rows) {
  constexpr int64_t kShortestK = 64;
  constexpr int64_t kFewestRows = 16;
  return kHas32Registers && config.b.k >= kShortestK && rows >= kFewestRows &&
         allows_wide_tiles(config);
}

// B is taken in chunks that stay in L1 while all rows pass by, and that are wide where K is short,
// so that C is written almost in order. Memory delivers the next chunk meanwhile.
template <typename Instruction, int kRows, int kVectors>
HWY_NOINLINE void multiply_chunks(const Config& config, const DotBlock& block, IndexRange columns,
                                  int64_t matrix_end) {
  constexpr int64_t kTilePanels = kVectors / 2;
  constexpr auto multiply = multiply_dot_strips<Instruction, kRows, kVectors>;
  const int64_t rows = block.rows.count;
  const auto panel_at = [&](int64_t column) {
    return block.columns.panels + column * config.column_bytes;
  };
  const Lookahead first_ahead = just_ahead(config, panel_at(columns.begin), kTilePanels);
  const int64_t strips = rows / kRows + std::popcount(static_cast<unsigned>(rows % kRows));
  if (strips == 1) {
    multiply(block, {0, rows}, columns, first_ahead);
    return;
  }
  const int64_t tiles = config.blocking.l1_bytes / 2 / (kTilePanels * config.panel_bytes);
  const int64_t width = std::max<int64_t>(tiles, 1) * kVectors * kLanes;
  for (int64_t begin = columns.begin; begin < columns.end; begin += width) {
    const IndexRange chunk{begin, std::min(begin + width, columns.end)};
    const int64_t first_rows = begin == 0 && rows > kRows ? kRows : 0;
    if (first_rows > 0) multiply(block, {0, first_rows}, chunk, first_ahead);
    multiply(block, {first_rows, rows}, chunk,
             chunk.end == matrix_end
                 ? Lookahead{panel_at(begin), 0}
                 : Lookahead{panel_at(chunk.end), ceil_div(kQuadStepBytes, strips)});
  }
}

template <typename Instruction>
void multiply_dot_rows(const Gemm& gemm, const Block& part) {
  const Config& config = gemm.config;
  const DotBlock block = dot_block(gemm, part);
  const int64_t count = block.columns.count;
  const int64_t matrix_end = config.b.n - part.columns.begin;
  int64_t wide = 0;
  if constexpr (kHas32Registers) {
    constexpr int64_t kColumns = kWideVectors * kLanes;
    if (has_wide_tiles(config, block.rows.count))
      wide = std::min((count + kLanes - 1) / kColumns * kColumns, count);
    if (wide > 0)
      multiply_chunks<Instruction, kWideRows, kWideVectors>(config, block, {0, wide}, matrix_end);
  }
  if (wide < count)
    multiply_chunks<Instruction, kDotRows, 2>(config, block, {wide, count}, matrix_end);
}

}  // namespace keel::core::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif  // Include guard
