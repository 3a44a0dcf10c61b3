// The operands of a block, as the tiles of dot_microkernel-inl.h read them.
#if defined(KEEL_GEMM_DOT_BLOCK_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KEEL_GEMM_DOT_BLOCK_INL_H
#undef KEEL_GEMM_DOT_BLOCK_INL_H
#else
#define KEEL_GEMM_DOT_BLOCK_INL_H
#endif

#include <cstddef>

#include "src/kernels/gemm/integer_tile-inl.h"
#include "src/kernels/gemm/x86/wide_tiles.h"

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
HWY_BEFORE_NAMESPACE();
namespace keel::core::gemm::HWY_NAMESPACE {

inline constexpr int64_t kQuad = 4;
inline constexpr int64_t kQuadStepBytes = kQuad * kPanelColumns;  // Of a whole panel.

struct DotProducts : MethodDefaults {
  static constexpr std::optional<int32_t> kLhsOrigin = 0;
};

// Where the weights that are needed later are fetched from, a little with each step along K in
// each panel.
struct Lookahead {
  const std::byte* at;
  int64_t step;
};

// What the tiles of a block share.
struct DotBlock {
  PackedLhs rows;
  Columns columns;
  Sink sink;
  bool has_row_terms;      // The weights have a zero point, which multiplies the sum of each row.
  bool joins_last_vector;  // A last panel of one vector shares its tiles with the panel before.
};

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
          sink_of(gemm, part), gemm.config.b.int8_zero_point() != 0,
          allows_wide_tiles(gemm.config)};
}

// For the first rows that meet the weights. Small ones may well be in L2, where fetching them twice
// would cost more than it can gain elsewhere.
HWY_INLINE Lookahead just_ahead(const Config& config, const std::byte* first, int64_t tile_panels) {
  constexpr int64_t kLeadBytes = 4096;  // What memory delivers while one line is on its way.
  if (config.matrix_bytes <= config.blocking.rhs_block_bytes / 2) return {first, 0};
  return {first + (tile_panels - 1) * config.panel_bytes + kLeadBytes, kQuadStepBytes};
}

}  // namespace keel::core::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif  // Include guard
