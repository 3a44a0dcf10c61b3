// Outer products of bytes in SME, at any vector length, for symmetric weights.
#include "src/kernels/gemm/microkernel.h"
#include "src/kernels/gemm/sme/outer_products.h"

#ifdef KEEL_HAS_SME

#include <numeric>

#include "base/platform/process_singleton.h"

namespace keel::core::gemm::sme {
namespace {

constexpr int32_t kLhsOrigin = 128;
constexpr int kStep = 4;

struct ByteProducts {
  struct Job {
    Product product;
    int64_t n;
    const IntegerEpilogue* epilogue;
    const int32_t* zero_points;  // Of the block's rows, like their scales.
    const float* row_scales;
    void* c;
    int64_t c_stride;
  };

  template <int kQuarter>
  static KEEL_SME_INLINE void add(svuint32_t rows, svuint32_t columns) KEEL_STREAMING {
    svmopa_za32_m(kQuarter, svptrue_b8(), svptrue_b8(), svreinterpret_s8(rows),
                  svreinterpret_s8(columns));
  }

  template <int kQuarter>
  static KEEL_SME_INLINE svint32_t read(uint32_t slice) KEEL_STREAMING {
    return svread_hor_za32_m(svundef_s32(), svptrue_b32(), kQuarter, slice);
  }
};

struct ToBytes : ByteProducts {
  template <int kQuarter>
  static KEEL_SME_INLINE void start(const Job& job, int64_t column) KEEL_STREAMING {
    const svbool_t present = svwhilelt_b32(column, job.n);
    svaddha_za32_m(kQuarter, svptrue_b32(), present,
                   svld1(present, job.epilogue->initial_sums + column));
  }

  template <int kQuarter>
  static KEEL_SME_INLINE void store(const Job& job, const Tile& tile,
                                    int64_t column) KEEL_STREAMING {
    const svbool_t all = svptrue_b32();
    const svbool_t present = svwhilelt_b32(column, job.n);
    const quantized::ByteRange& range = job.epilogue->range;
    const svfloat32_t scales = svld1(present, job.epilogue->scales + column);
    const svint32_t min = svdup_s32(range.min - range.zero_point);
    const svint32_t max = svdup_s32(range.max - range.zero_point);
    // Of a byte, flipping the top bit is adding it.
    const svint32_t offset = svdup_s32(range.zero_point + range.flip);
    const int64_t stride = job.c_stride;
    int8_t* to = static_cast<int8_t*>(job.c) + tile.row * stride + column;
    for_each_slice(tile.rows, [&](uint32_t slice) KEEL_STREAMING_LAMBDA {
      const svfloat32_t real = svmul_x(all, svcvt_f32_x(all, read<kQuarter>(slice)), scales);
      const svint32_t steps = svcvt_s32_x(all, svrintn_x(all, real));
      svst1b(present, to, svadd_x(all, svclamp(steps, min, max), offset));
      to += stride;
    });
  }

  template <int kLeft, bool kIsWide>
  static KEEL_SME_INLINE void finish(const Job& job, const Tile& tile) KEEL_STREAMING {
    store<kLeft>(job, tile, tile.column);
    if (kIsWide) store<kLeft + 1>(job, tile, tile.column + static_cast<int64_t>(svcntw()));
  }
};

struct ToFloats : ByteProducts {
  // Each row has a zero point of its own, so the columns' terms are added at the end.
  template <int kQuarter>
  static KEEL_SME_INLINE void start(const Job& /*job*/, int64_t /*column*/) KEEL_STREAMING {}

  template <int kQuarter>
  static KEEL_SME_INLINE void store(const Job& job, const Tile& tile,
                                    int64_t column) KEEL_STREAMING {
    const svbool_t all = svptrue_b32();
    const svbool_t present = svwhilelt_b32(column, job.n);
    const IntegerEpilogue& epilogue = *job.epilogue;
    const svint32_t terms = svld1(present, epilogue.initial_sums + column);
    const svint32_t at_origin = svmul_x(all, terms, kLhsOrigin);
    const svfloat32_t scales = svld1(present, epilogue.scales + column);
    const svfloat32_t biases = svld1(present, epilogue.biases + column);
    const svfloat32_t min = svdup_f32(epilogue.activation.min);
    const svfloat32_t max = svdup_f32(epilogue.activation.max);
    const int32_t* zero_points = job.zero_points + (tile.row - job.product.rows.begin);
    const float* row_scales = job.row_scales + (tile.row - job.product.rows.begin);
    const float* addend = epilogue.addend;
    auto* c = static_cast<float*>(job.c);
    const int64_t stride = job.c_stride;
    int64_t at = tile.row * stride + column;
    svaddha_za32_m(kQuarter, all, all, at_origin);
    for_each_slice(tile.rows, [&](uint32_t slice) KEEL_STREAMING_LAMBDA {
      const svint32_t sums = svmls_x(all, read<kQuarter>(slice), terms, *zero_points++);
      const svfloat32_t scaled = svmul_x(all, svcvt_f32_x(all, sums), *row_scales++);
      svfloat32_t real = svmad_x(all, scaled, scales, biases);
      if (addend != nullptr) real = svadd_x(all, real, svld1(present, addend + at));
      svst1(present, c + at, svmin_x(all, svmax_x(all, real, min), max));
      at += stride;
    });
  }

  template <int kLeft, bool kIsWide>
  static KEEL_SME_INLINE void finish(const Job& job, const Tile& tile) KEEL_STREAMING {
    store<kLeft>(job, tile, tile.column);
    if (kIsWide) store<kLeft + 1>(job, tile, tile.column + static_cast<int64_t>(svcntw()));
  }
};

void multiply_block(const Gemm& gemm, const Block& block) {
  const bool is_dynamic = gemm.config.b.type == GemmType::kDynamicInt8;
  call_streaming(is_dynamic ? multiply_panels<ToFloats> : multiply_panels<ToBytes>,
                 {.product = {gemm, block},
                  .n = gemm.config.b.n,
                  .epilogue = gemm.integer_epilogue,
                  .zero_points = block.a.zero_points,
                  .row_scales = block.a.scales,
                  .c = gemm.c,
                  .c_stride = gemm.c_stride});
}

void pack_panel(const PanelSource& source, std::byte* panel, int32_t* terms) {
  const int64_t nr = source.config.panel_columns;
  const int64_t k = source.config.padded_k;
  const std::span<int8_t> columns = source.int8_columns(nr, 0);
  interleave<int8_t, kStep>(columns.data(), nr, k, panel);
  for (int64_t c = 0; c < source.columns; ++c) {
    terms[c] = std::accumulate(&columns[c * k], &columns[c * k] + k, 0);
  }
}

void unpack_column(const Config& config, const std::byte* matrix, int64_t column, int8_t* weights) {
  const int64_t nr = config.panel_columns;
  deinterleave<kStep>(matrix + column / nr * config.panel_bytes, nr, column % nr, config.b.k,
                      weights);
}

bool is_symmetric(const RhsFormat& b) { return b.int8_zero_point() == 0; }

// Narrower tiles would leave most of ZA idle.
bool fills_tiles(const RhsFormat& b) { return b.n >= 16 && b.k >= 16; }

std::vector<Microkernel> make_microkernels() {
  const int64_t side = 2 * streaming_lanes();
  if (side == 0) return {};
  return {{.name = "SME int8 outer products",
           .types = type_set(GemmType::kInt8, GemmType::kDynamicInt8),
           .needs = {Feature::kSme},
           .mr = side,
           .nr = side,
           .kr = kStep,
           .lhs = kLhsLayout,
           .rhs = {.name = "SME int8 quads",
                   .panel_bytes = panel_bytes,
                   .pack = pack_panel,
                   .unpack = unpack_column},
           .run = multiply_block,
           .accepts = is_symmetric,
           .is_preferred = fills_tiles,
           .lhs_origin = kLhsOrigin}};
}

}  // namespace
}  // namespace keel::core::gemm::sme

#endif

namespace keel::core::gemm {

void add_sme_int8([[maybe_unused]] MicrokernelTable& table) {
#ifdef KEEL_HAS_SME
  for (const Microkernel& each :
       platform::process_singleton([] { return sme::make_microkernels(); })) {
    table.push_back(&each);
  }
#endif
}

}  // namespace keel::core::gemm
