// The microkernel for four-way dot products of bytes, in any width of vector and for any M. Rows
// hold uint8 and columns int8, both with their zero points. Highway includes it once for each
// target.
//
// An `Instruction` has a function `add_quads(sums, inputs, weights)`, which adds to each lane the
// four products of its bytes.
#if defined(KEEL_GEMM_DOT_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KEEL_GEMM_DOT_TILE_INL_H
#undef KEEL_GEMM_DOT_TILE_INL_H
#else
#define KEEL_GEMM_DOT_TILE_INL_H
#endif

#include <algorithm>
#include <bit>
#include <numeric>
#include <span>

#include "src/kernels/gemm/integer_tile-inl.h"

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
HWY_BEFORE_NAMESPACE();
namespace keel::core::gemm::HWY_NAMESPACE {

inline constexpr int kDotRows = kHas32Registers ? 8 : 6;
inline constexpr int64_t kQuad = 4;
inline constexpr int64_t kQuadStepBytes = kQuad * kPanelColumns;  // Of a whole panel.

struct DotProducts : MethodDefaults {
  static constexpr std::optional<int32_t> kLhsOrigin = 0;
};

// Where the weights that are needed later are fetched from, a little with each step along K.
struct Lookahead {
  const std::byte* at;
  int64_t step;
};

// What the tiles of a block share.
struct DotBlock {
  PackedLhs rows;
  Columns columns;
  Sink sink;
  bool has_row_terms;  // The weights have a zero point, which multiplies the sum of each row.
};

template <typename Instruction, int kRows, int kVectors>
HWY_INLINE void multiply_dot_tile(const DotBlock& block, int64_t row, int64_t column,
                                  const Narrower& narrow, Lookahead& ahead) {
  IntegerTile<DotProducts, kRows, kVectors> tile(block.rows, row, block.columns, column);
  if (kRows == kDotRows && block.sink.kind == Sink::Kind::kFloats) {
    tile.prefetch_floats_below(block.sink);
  }
  tile.start(block.sink.kind);
  if (block.has_row_terms) tile.subtract_row_terms();
  const int64_t stride = block.rows.stride;
  const std::byte* a = block.rows.data + row * stride;
  const uint8_t* w = tile.panel();
  const uint8_t* end = w + block.columns.k * kVectors * kLanes;
  HWY_UNROLL(1)
  do {
    prefetch_to_l2(ahead.at);  // Where that skips a line, the CPU fetches it by itself.
    ahead.at += ahead.step;
    HWY_UNROLL(16)
    for (int i = 0; i < kRows * kVectors; ++i) {
      tile.sum(i) =
          Instruction::add_quads(tile.sum(i), broadcast_word(kU8, a + i / kVectors * stride),
                                 hn::Load(kU8, w + i % kVectors * kVectorBytes));
    }
    a += kQuad;
    w += kVectors * kVectorBytes;
  } while (w != end);
  tile.store(block.sink.kind, block.sink, narrow);
}

// Multiplies the `rows` with some panels: a strip of tiles side by side, and then the one below.
// The last rows get ever lower tiles.
template <typename Instruction, int kRows = kDotRows>
HWY_NOINLINE Lookahead multiply_dot_strips(const DotBlock& HWY_RESTRICT block, IndexRange rows,
                                           IndexRange columns, Lookahead ahead) {
  const Narrower narrow(block.sink.range);
  for (; rows.size() >= kRows; rows.begin += kRows) {
    int64_t column = columns.begin;
    for (; columns.end - column > kLanes; column += kPanelColumns) {
      multiply_dot_tile<Instruction, kRows, 2>(block, rows.begin, column, narrow, ahead);
    }
    if (column < columns.end) {
      multiply_dot_tile<Instruction, kRows, 1>(block, rows.begin, column, narrow, ahead);
    }
  }
  if constexpr (kRows > 1) {
    constexpr int kFewerRows = std::bit_floor(unsigned{kRows - 1});
    if (rows.size() > 0) {
      return multiply_dot_strips<Instruction, kFewerRows>(block, rows, columns, ahead);
    }
  }
  return ahead;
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

HWY_INLINE bool is_lone_row(const Gemm& gemm) { return gemm.m == 1 && gemm.a.segments.size() == 1; }

// The rows of A where they lie, if there is one or they are uint8 at one stride. Otherwise the
// packed ones.
HWY_INLINE PackedLhs rows_to_read(const Gemm& gemm, IndexRange rows, PackedLhs packed) {
  const Lhs& a = gemm.a;
  const bool is_one_line = gemm.m <= a.line_rows;
  const bool is_plain =
      a.encodings->flip == 0 && a.segments.size() == 1 && (is_one_line || has_row_images(a));
  if (!is_plain && !is_lone_row(gemm)) return packed;
  packed.stride = is_one_line ? a.stride : a.image_stride;
  // They are only read.
  packed.data = const_cast<std::byte*>(static_cast<const std::byte*>(a.data)) + a.segments[0] +
                rows.begin * packed.stride;
  return packed;
}

HWY_INLINE DotBlock dot_block(const Gemm& gemm, const Block& part) {
  return {rows_to_read(gemm, part.rows, part.a), columns_of(gemm, part, gemm.config.column_bytes),
          sink_of(gemm, part), gemm.config.b.int8_zero_point() != 0};
}

// For the first rows that meet the weights. Small ones may well be in L2, where fetching them twice
// would cost more than it can gain elsewhere.
HWY_INLINE Lookahead just_ahead(const Config& config, const Columns& columns) {
  constexpr int64_t kLeadBytes = 4096;  // What memory delivers while one line is on its way.
  if (config.matrix_bytes <= config.blocking.rhs_block_bytes / 2) return {columns.panels, 0};
  return {columns.panels + kLeadBytes, kQuadStepBytes};
}

template <typename Instruction>
HWY_NOINLINE void multiply_lone_row(const Gemm& gemm, const Block& part) {
  const DotBlock block = dot_block(gemm, part);
  const Bytes flip = hn::Set(kU8, gemm.a.encodings->flip);
  const Narrower narrow(block.sink.range);
  Lookahead ahead = just_ahead(gemm.config, block.columns);
  int64_t column = 0;
  for (; block.columns.count - column > kLanes; column += kPanelColumns) {
    multiply_row_tile<Instruction, 2>(block, column, flip, narrow, ahead);
  }
  if (column < block.columns.count) {
    multiply_row_tile<Instruction, 1>(block, column, flip, narrow, ahead);
  }
}

// B is taken in chunks that stay in L1 while all rows pass by, and that are wide where K is short,
// so that C is written almost in order. Memory delivers the next chunk meanwhile.
template <typename Instruction>
HWY_NOINLINE void multiply_chunks(const Gemm& gemm, const Block& part) {
  const Config& config = gemm.config;
  const DotBlock block = dot_block(gemm, part);
  const int64_t rows = block.rows.count;
  const int64_t count = block.columns.count;
  const auto panel_at = [&](int64_t column) {
    return block.columns.panels + column * config.column_bytes;
  };
  const int64_t width =
      std::max<int64_t>(config.blocking.l1_bytes / 2 / config.panel_bytes, 1) * kPanelColumns;
  const int64_t strips = rows / kDotRows + std::popcount(static_cast<unsigned>(rows % kDotRows));
  if (strips == 1) {
    multiply_dot_strips<Instruction>(block, {0, rows}, {0, count},
                                     just_ahead(config, block.columns));
    return;
  }
  for (int64_t begin = 0; begin < count; begin += width) {
    const IndexRange chunk{begin, std::min(begin + width, count)};
    const int64_t first_rows = begin == 0 && rows > kDotRows ? kDotRows : 0;
    if (first_rows > 0) {
      multiply_dot_strips<Instruction>(block, {0, first_rows}, chunk,
                                       just_ahead(config, block.columns));
    }
    const bool is_last = part.columns.begin + chunk.end == config.b.n;
    multiply_dot_strips<Instruction>(
        block, {first_rows, rows}, chunk,
        is_last ? Lookahead{panel_at(begin), 0}
                : Lookahead{panel_at(chunk.end), ceil_div(kQuadStepBytes, strips)});
  }
}

template <typename Instruction>
void multiply_dot_block(const Gemm& gemm, const Block& part) {
  if (is_lone_row(gemm)) return multiply_lone_row<Instruction>(gemm, part);
  multiply_chunks<Instruction>(gemm, part);
}

inline void pack_dot_rows(const Gemm& gemm, IndexRange range, const PackedLhs& packed) {
  const PackedLhs rows = rows_to_read(gemm, range, packed);
  if (rows.data == packed.data) gather_bytes(gemm, range, packed, 0);
  const int32_t zero_point = gemm.config.b.int8_zero_point();
  if (zero_point == 0) return;
  const hn::ScalableTag<uint64_t> u64;
  const int64_t length = gemm.config.b.k;
  const Bytes flip = hn::Set(kU8, is_lone_row(gemm) ? gemm.a.encodings->flip : 0);
  for (int64_t r = 0; r < rows.count; ++r) {
    const auto* row = reinterpret_cast<const uint8_t*>(rows.data + r * rows.stride);
    auto sums = hn::Zero(u64);
    for (int64_t k = 0; k < length; k += kVectorBytes) {
      sums = hn::Add(sums, hn::SumsOf8(hn::Xor(load_padded(row, k, length, flip), flip)));
    }
    rows.terms[r] = zero_point * static_cast<int32_t>(hn::ReduceSum(u64, sums));
  }
}

inline void pack_dot_panel(const PanelSource& source, std::byte* panel, int32_t* terms) {
  const RhsFormat& b = source.config.b;
  const int64_t k = source.config.padded_k;
  const int64_t count = round_up(source.columns, kLanes);
  const std::span<int8_t> columns = source.int8_columns(count, 0);
  interleave<int8_t, kQuad>(columns.data(), count, k, panel);
  for (int64_t c = 0; c < source.columns; ++c) {
    const int8_t* column = columns.data() + c * k;
    terms[c] =
        std::accumulate(column, column + k, -static_cast<int32_t>(b.k) * b.int8_zero_point());
  }
}

inline void unpack_dot_column(const Config& config, const std::byte* matrix, int64_t column,
                              int8_t* weights) {
  const int64_t first = column - column % kPanelColumns;
  const int64_t count = round_up(std::min(config.b.n - first, kPanelColumns), kLanes);
  deinterleave<kQuad>(matrix + first * config.column_bytes, count, column - first, config.b.k,
                      weights);
}

template <typename Instruction>
constexpr Microkernel dot_microkernel(const char* name, Features needs) {
  return {.name = name,
          .types = type_set(GemmType::kInt8, GemmType::kDynamicInt8),
          .needs = needs,
          .mr = kDotRows,
          .nr = kPanelColumns,
          .kr = kQuad,
          .lhs = {padded_row_bytes<1>, pack_dot_rows},
          .rhs = {.name = "x86 int8 quads",
                  .panel_bytes = padded_panel_bytes<1>,
                  .pack = pack_dot_panel,
                  .unpack = unpack_dot_column},
          .run = multiply_dot_block<Instruction>,
          .lhs_origin = DotProducts::kLhsOrigin};
}

}  // namespace keel::core::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif  // Include guard
