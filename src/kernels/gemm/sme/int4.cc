// Dynamic int4 in SME, for symmetric weights with one scale for each column. Scales for blocks
// would have every sum read from ZA after eight outer products, so those are left to i8mm.
//
// A step of a panel is one vector. Each of its bytes is 16 * high + low, where `low` is the weight
// of a column of the left half plus 8, and `high` that of the same column of the right half. The
// left half is multiplied with `low` masked out, and the right with the bytes as they are. The
// difference of their sums is then 16 times that of `high`. low_bit.h has the rest of a panel.
#include "src/kernels/gemm/microkernel.h"
#include "src/kernels/gemm/sme/outer_products.h"

#ifdef KEEL_HAS_SME

#include <algorithm>
#include <vector>

#include "base/platform/process_singleton.h"
#include "src/kernels/gemm/arm/intrinsics.h"
#include "src/kernels/gemm/low_bit.h"

namespace keel::core::gemm::sme {
namespace {

constexpr int32_t kLhsOrigin = 128;
constexpr int32_t kLowOffset = 8;
constexpr int64_t kStep = 4;

void pack_panel(const PanelSource& source, std::byte* panel, int32_t* terms) {
  const RhsFormat& b = source.config.b;
  const int64_t half = source.config.panel_columns / 2;
  const auto middle = static_cast<int8_t>(b.element == DType::kUint4 ? 8 : 0);
  const std::span<int8_t> columns = source.int8_columns(2 * half, middle);
  for (int64_t i = 0; i < half * b.k; ++i) {
    columns[i] = static_cast<int8_t>(16 * (columns[half * b.k + i] - middle) + columns[i] - middle +
                                     kLowOffset);
  }
  interleave<int8_t, kStep>(columns.data(), half, b.k,
                            panel + LowBitLayout(source.config).weights_at);
  pack_block_scales(source, panel, terms);
}

void unpack_column(const Config& config, const std::byte* matrix, int64_t column, int8_t* weights) {
  const int64_t nr = config.panel_columns;
  deinterleave<kStep>(matrix + column / nr * config.panel_bytes + LowBitLayout(config).weights_at,
                      nr / 2, column % (nr / 2), config.b.k, weights);
  const bool is_high = column % nr >= nr / 2;
  for (int8_t& weight : std::span(weights, config.b.k)) {
    weight = static_cast<int8_t>(is_high ? weight >> 4 : (weight & 15) - kLowOffset);
  }
}

// Calls `visit(row, k, bytes)` for the rows as int8, a vector at a time. Each row's term becomes
// what the offset of `low` adds to its sums.
void sum_rows(const Gemm& gemm, IndexRange rows, const PackedLhs& packed, const auto& visit) {
  const uint8x16_t flip = vdupq_n_u8(gemm.a.encodings->flip ^ kLhsOrigin);
  const int64_t length = gemm.a.k;
  for (LineCursor line(gemm.a, rows); line.count() > 0; line.advance()) {
    for (int64_t i = 0; i < line.count(); ++i) {
      const int64_t row = line.row() + i;
      int32x4_t sums = vdupq_n_s32(0);
      int64_t k = 0;
      for (const int64_t segment : gemm.a.segments) {
        const uint8_t* from = line.data<uint8_t>() + i * gemm.a.stride + segment;
        for (int64_t at = 0; at < length; at += 16, k += 16) {
          const int8x16_t bytes = vreinterpretq_s8_u8(veorq_u8(vld1q_u8(from + at), flip));
          sums = vpadalq_s16(sums, vpaddlq_s8(bytes));
          visit(row, k, bytes);
        }
      }
      packed.terms[row] = kLowOffset * vaddvq_s32(sums);
    }
  }
}

void pack_tile_rows(const Gemm& gemm, IndexRange rows, const PackedLhs& packed) {
  pack_rows(gemm, rows, packed);
  sum_rows(gemm, rows, packed, [](int64_t, int64_t, int8x16_t) {});
}

void pack_lone_rows(const Gemm& gemm, IndexRange rows, const PackedLhs& packed) {
  sum_rows(
      gemm, rows, packed,
      [data = reinterpret_cast<int8_t*>(packed.data), stride = packed.stride](
          int64_t row, int64_t k, int8x16_t bytes) { vst1q_s8(data + row * stride + k, bytes); });
}

struct NibbleProducts {
  struct Job {
    Product product;
    int64_t panel_words;
    int64_t n;
    bool has_half_scales;
    const IntegerEpilogue* epilogue;
    PackedLhs rows;
    float* c;
    int64_t c_stride;
  };

  static constexpr bool kHasNibbles = true;

  static KEEL_SME_INLINE const uint32_t* weights_of(const Job& job, int64_t column) KEEL_STREAMING {
    return job.product.b + column / static_cast<int64_t>(2 * svcntw()) * job.panel_words;
  }

  template <int kQuarter>
  static KEEL_SME_INLINE void start(const Job& /*job*/, int64_t /*column*/) KEEL_STREAMING {}

  template <int kQuarter>
  static KEEL_SME_INLINE void add(svuint32_t rows, svuint32_t columns) KEEL_STREAMING {
    svmopa_za32_m(kQuarter, svptrue_b8(), svptrue_b8(), svreinterpret_s8(rows),
                  svreinterpret_s8(columns));
  }

  // The sums of a row in a quarter, without what the other half of their bytes adds.
  template <int kQuarter>
  static KEEL_SME_INLINE svint32_t read(uint32_t slice, int32_t row_term) KEEL_STREAMING {
    const svbool_t all = svptrue_b32();
    const svint32_t low = svread_hor_za32_m(svundef_s32(), all, kQuarter / 2 * 2, slice);
    if (kQuarter % 2 == 0) return svsub_x(all, low, row_term);
    return svasr_x(all, svsub_x(all, svread_hor_za32_m(svundef_s32(), all, kQuarter, slice), low),
                   4);
  }

  template <int kQuarter>
  static KEEL_SME_INLINE void store(const Job& job, const Tile& tile) KEEL_STREAMING {
    const auto lanes = static_cast<int64_t>(svcntw());
    const int64_t in_panel = kQuarter % 2 * lanes;
    const int64_t column = tile.column + in_panel;
    const svbool_t all = svptrue_b32();
    const svbool_t present = svwhilelt_b32(column, job.n);
    const IntegerEpilogue& epilogue = *job.epilogue;
    const void* stored = weights_of(job, tile.column) + job.product.steps * lanes;
    const svfloat32_t scales =
        job.has_half_scales
            ? svcvt_f32_x(all, svreinterpret_f16(svld1uh_u32(
                                   present, static_cast<const uint16_t*>(stored) + in_panel)))
            : svld1(present, static_cast<const float*>(stored) + in_panel);
    const svint32_t terms = svld1(present, epilogue.initial_sums + column);
    const svfloat32_t biases = svld1(present, epilogue.biases + column);
    const svfloat32_t min = svdup_f32(epilogue.activation.min);
    const svfloat32_t max = svdup_f32(epilogue.activation.max);
    const int64_t first = tile.row - job.product.rows.begin;
    const int32_t* row_terms = job.rows.terms + first;
    const int32_t* zero_points = job.rows.zero_points + first;
    const float* row_scales = job.rows.scales + first;
    const float* addend = epilogue.addend;
    float* c = job.c;
    const int64_t stride = job.c_stride;
    int64_t at = tile.row * stride + column;
    for_each_slice(tile.rows, [&](uint32_t slice) KEEL_STREAMING_LAMBDA {
      const svint32_t sums =
          svmls_x(all, read<kQuarter>(slice, *row_terms++), terms, *zero_points++ - kLhsOrigin);
      const svfloat32_t scaled = svmul_x(all, svcvt_f32_x(all, sums), *row_scales++);
      svfloat32_t real = svmad_x(all, scaled, scales, biases);
      if (addend != nullptr) real = svadd_x(all, real, svld1(present, addend + at));
      svst1(present, c + at, svmin_x(all, svmax_x(all, real, min), max));
      at += stride;
    });
  }

  template <int kLeft, bool kIsWide>
  static KEEL_SME_INLINE void finish(const Job& job, const Tile& tile) KEEL_STREAMING {
    store<kLeft>(job, tile);
    if (kIsWide) store<kLeft + 1>(job, tile);
  }
};

void multiply_block(const Gemm& gemm, const Block& block) {
  const Config& config = gemm.config;
  Product product(gemm, block);
  product.b += LowBitLayout(config).weights_at / kStep;
  call_streaming(multiply_panels<NibbleProducts>, {.product = product,
                                                   .panel_words = config.panel_bytes / kStep,
                                                   .n = config.b.n,
                                                   .has_half_scales = config.b.has_half_scales,
                                                   .epilogue = gemm.integer_epilogue,
                                                   .rows = block.a,
                                                   .c = static_cast<float*>(gemm.c),
                                                   .c_stride = gemm.c_stride});
}

// A lone row is not worth a change of mode, so NEON multiplies it with the same panels.
struct LoneRow {
  const Gemm& gemm;
  const Block& block;
  int64_t row;  // Of the block.
  int64_t first_column;
  const std::byte* weights;  // Of that column's panel.

  // Multiplies by kVectors * 4 columns of each half of the panel, from `in_half` on.
  template <int kVectors>
  KEEL_NEON_DOT void multiply_strip(int64_t in_half) const {
    const int64_t half = gemm.config.panel_columns / 2;
    const int64_t step_bytes = kVectors < 4 ? 16 * kVectors : kStep * half;
    const auto* a = reinterpret_cast<const int8_t*>(block.a.data) + row * block.a.stride;
    const int8_t* w = reinterpret_cast<const int8_t*>(weights) + kStep * in_half;
    int32x4_t low[kVectors] = {};
    int32x4_t whole[kVectors] = {};
#pragma unroll 2
    for (const int8_t* end = a + gemm.config.b.k; a != end; a += 16, w += 4 * step_bytes) {
      const int8x16_t inputs = vld1q_s8(a);
      add_step<0>(low, whole, inputs, w);
      add_step<1>(low, whole, inputs, w + step_bytes);
      add_step<2>(low, whole, inputs, w + 2 * step_bytes);
      add_step<3>(low, whole, inputs, w + 3 * step_bytes);
    }
    KEEL_TILE_FOR(v, kVectors) {
      store(vsubq_s32(low[v], vdupq_n_s32(block.a.terms[row])), in_half + 4 * v);
      store(vshrq_n_s32(vsubq_s32(whole[v], low[v]), 4), half + in_half + 4 * v);
    }
  }

  template <int kLane, int kVectors>
  KEEL_NEON_DOT static KEEL_TILE_INLINE void add_step(int32x4_t (&low)[kVectors],
                                                      int32x4_t (&whole)[kVectors],
                                                      int8x16_t inputs, const int8_t* w) {
    KEEL_TILE_FOR(v, kVectors) {
      const int8x16_t bytes = vld1q_s8(w + 16 * v);
      whole[v] = vdotq_laneq_s32(whole[v], bytes, inputs, kLane);
      low[v] = vdotq_laneq_s32(low[v], vandq_s8(bytes, vdupq_n_s8(15)), inputs, kLane);
    }
  }

  KEEL_TILE_INLINE void store(int32x4_t sums, int64_t in_panel) const {
    const RhsFormat& b = gemm.config.b;
    const int64_t column = first_column + in_panel;
    if (column >= b.n) return;
    const IntegerEpilogue& epilogue = *gemm.integer_epilogue;
    const void* stored = weights + b.k * gemm.config.panel_columns / 2;
    const float32x4_t scales = b.has_half_scales
                                   ? vcvt_f32_f16(vreinterpret_f16_u16(
                                         vld1_u16(static_cast<const uint16_t*>(stored) + in_panel)))
                                   : vld1q_f32(static_cast<const float*>(stored) + in_panel);
    sums = vmlsq_n_s32(sums, vld1q_s32(epilogue.initial_sums + column),
                       block.a.zero_points[row] - kLhsOrigin);
    float32x4_t real = vfmaq_f32(vld1q_f32(epilogue.biases + column),
                                 vmulq_n_f32(vcvtq_f32_s32(sums), block.a.scales[row]), scales);
    const int64_t at = (block.rows.begin + row) * gemm.c_stride + column;
    if (epilogue.addend != nullptr) real = vaddq_f32(real, vld1q_f32(epilogue.addend + at));
    real = vminq_f32(vmaxq_f32(real, vdupq_n_f32(epilogue.activation.min)),
                     vdupq_n_f32(epilogue.activation.max));
    float* to = static_cast<float*>(gemm.c) + at;
    if (b.n - column >= 4) return vst1q_f32(to, real);
    for (int64_t i = 0; i < b.n - column; ++i) to[i] = real[i];
  }
};

template <int kVectors>
void multiply_lone_rows(const Gemm& gemm, const Block& block) {
  const Config& config = gemm.config;
  const int64_t nr = config.panel_columns;
  const std::byte* weights = static_cast<const std::byte*>(gemm.b) +
                             block.columns.begin / nr * config.panel_bytes +
                             LowBitLayout(config).weights_at;
  for (int64_t column = block.columns.begin; column < block.columns.end;
       column += nr, weights += config.panel_bytes) {
    for (int64_t row = 0; row < block.a.count; ++row) {
      const LoneRow lone{gemm, block, row, column, weights};
      for (int64_t at = 0; at < nr / 2; at += 4 * kVectors) lone.multiply_strip<kVectors>(at);
    }
  }
}

// The sum of a column's products of whole bytes must fit an int32.
bool accepts(const RhsFormat& b) {
  return has_low_bit_steps(b, 4, 1 << 16) && b.block_size == b.k && !b.has_zero_points;
}

// Narrower tiles would leave most of ZA idle.
bool fills_tiles(const RhsFormat& b) { return b.n >= 16; }

std::vector<Microkernel> make_microkernels() {
  const int64_t lanes = streaming_lanes();
  if (lanes == 0) return {};
  const Microkernel tiles{.name = "SME int4 outer products",
                          .types = type_set(GemmType::kDynamicLowBit),
                          .needs = {Feature::kSme, Feature::kNeonDot},
                          .mr = 2 * lanes,
                          .nr = 2 * lanes,
                          .kr = kLowBitStep,
                          .lhs = {lhs_row_bytes, pack_tile_rows, lhs_note_bytes},
                          .rhs = {.name = "SME int4 quads",
                                  .panel_bytes = low_bit_panel_bytes,
                                  .pack = pack_panel,
                                  .unpack = unpack_column},
                          .run = multiply_block,
                          .accepts = accepts,
                          .is_preferred = fills_tiles,
                          .lhs_origin = kLhsOrigin};
  Microkernel lone = tiles;
  lone.name = "SME int4 GEMV";
  lone.mr = 1;
  lone.lhs = {lhs_row_bytes, pack_lone_rows};
  lone.run = lanes == 4   ? multiply_lone_rows<1>
             : lanes == 8 ? multiply_lone_rows<2>
                          : multiply_lone_rows<4>;
  lone.max_preferred_m = 1;
  return {lone, tiles};
}

}  // namespace
}  // namespace keel::core::gemm::sme

#endif

namespace keel::core::gemm {

void add_sme_int4([[maybe_unused]] MicrokernelTable& table) {
#ifdef KEEL_HAS_SME
  for (const Microkernel& each :
       platform::process_singleton([] { return sme::make_microkernels(); })) {
    table.push_back(&each);
  }
#endif
}

}  // namespace keel::core::gemm
