// The microkernel for four-way dot products of bytes, in any width of vector and for any M. Rows
// hold uint8 and columns int8, both with their zero points. Highway includes it once for each
// target.
//
// An `Instruction` has a function `add_quads(sums, inputs, weights)`, which adds to each lane the
// four products of its bytes.
#if defined(KEEL_GEMM_DOT_MICROKERNEL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KEEL_GEMM_DOT_MICROKERNEL_INL_H
#undef KEEL_GEMM_DOT_MICROKERNEL_INL_H
#else
#define KEEL_GEMM_DOT_MICROKERNEL_INL_H
#endif

#include <algorithm>
#include <numeric>
#include <span>

#include "src/kernels/gemm/x86/dot_row-inl.h"
#include "src/kernels/gemm/x86/dot_tile-inl.h"

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
HWY_BEFORE_NAMESPACE();
namespace keel::core::gemm::HWY_NAMESPACE {

// Threads divide the columns by its width.
inline TileShape dot_tile_for(const Config& config, int64_t rows) {
  if (rows == 1 && reads_many_streams(config)) return {1, 4 * kPanelColumns};
  if (has_wide_tiles(config, rows)) return {kWideRows, kWideVectors * kLanes};
  return {kDotRows, kPanelColumns};
}

template <typename Instruction>
void multiply_dot_block(const Gemm& gemm, const Block& part) {
  if (is_lone_row(gemm)) return multiply_lone_row<Instruction>(gemm, part);
  multiply_dot_rows<Instruction>(gemm, part);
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
          .tile_for = dot_tile_for,
          .lhs_origin = DotProducts::kLhsOrigin};
}

}  // namespace keel::core::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif  // Include guard
