#include "src/kernels/quantized/winograd_tiles.h"

#include <algorithm>
#include <array>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/kernels/quantized/winograd_tiles.cc"
#include <hwy/foreach_target.h>

#include "src/kernels/gemm/integer_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace keel::core::quantized::HWY_NAMESPACE {
namespace {

#if KEEL_QUANTIZED_TARGET

namespace gemm_tile = gemm::HWY_NAMESPACE;
using gemm_tile::kPanelColumns;

constexpr int kStripTiles = gemm_tile::kHas32Registers ? 8 : 6;
constexpr int64_t kTileSums = kPositions * kPanelColumns;

// Values along one axis of a window, in place. They grow up to tenfold.
HWY_INLINE void transform_line(Shorts* d, int64_t step) {
  const Shorts d0 = d[0];
  const Shorts d1 = d[step];
  const Shorts d2 = d[2 * step];
  const Shorts d3 = d[3 * step];
  const Shorts d4 = d[4 * step];
  const Shorts even_at_one = hn::Sub(d4, hn::ShiftLeft<2>(d2));
  const Shorts odd_at_one = hn::Sub(d3, hn::ShiftLeft<2>(d1));
  const Shorts even_at_two = hn::Sub(d4, d2);
  const Shorts odd_at_two = hn::ShiftLeft<1>(hn::Sub(d3, d1));
  d[0] = hn::Add(hn::ShiftLeft<2>(hn::Sub(d0, d2)), even_at_two);
  d[step] = hn::Add(even_at_one, odd_at_one);
  d[2 * step] = hn::Sub(even_at_one, odd_at_one);
  d[3 * step] = hn::Add(even_at_two, odd_at_two);
  d[4 * step] = hn::Sub(even_at_two, odd_at_two);
  d[5 * step] = hn::Sub(hn::Sub(d[5 * step], d3), hn::ShiftLeft<1>(odd_at_two));
}

// From six sums along one axis to 24 times the four results, in place.
HWY_INLINE void interpolate_line(Ints* m, int64_t step) {
  const Ints even_at_one = hn::Add(m[step], m[2 * step]);
  const Ints odd_at_one = hn::Sub(m[step], m[2 * step]);
  const Ints even_at_two = hn::Add(m[3 * step], m[4 * step]);
  const Ints odd_at_two = hn::Sub(m[3 * step], m[4 * step]);
  m[0] = hn::Add(hn::Add(m[0], even_at_one), even_at_two);
  m[step] = hn::Add(odd_at_one, hn::ShiftLeft<1>(odd_at_two));
  m[2 * step] = hn::Add(even_at_one, hn::ShiftLeft<2>(even_at_two));
  m[3 * step] = hn::Add(odd_at_one, hn::ShiftLeft<3>(hn::Add(odd_at_two, m[5 * step])));
}

// Exact modulo 2^26, whatever overflowed on the way: 576 is 9 times 64, and 9 has an inverse.
HWY_INLINE Ints divide_by_576(Ints multiple) {
  constexpr int32_t kInverseOfNine = 0x38E3'8E39;
  return hn::ShiftRight<6>(hn::Mul(multiple, hn::Set(kI32, kInverseOfNine)));
}

void transform_inputs(const TileBlock& block) {
  const gemm::Lhs& a = block.gemm.a;
  const int64_t channels = block.channels;
  const int64_t padded = round_up(channels, kPanelColumns);
  const hn::Half<decltype(kU8)> half;
  const auto to_signed = hn::Set(half, a.encodings->flip ^ 128);
  int16_t* out = block.inputs;
  for (const TilePlace& tile : block.tiles) {
    // Beyond the image any pixel will do, since no result that is stored depends on it.
    std::array<const uint8_t*, kWindowSide> lines;
    std::array<int64_t, kWindowSide> pixels;
    for (int64_t i = 0; i < kWindowSide; ++i) {
      lines[i] = static_cast<const uint8_t*>(a.data) + tile.image * a.image_stride +
                 std::min(tile.y + i, a.image_lines + 1) * a.line_stride;
      pixels[i] = std::min(tile.x + i, a.line_rows + 1) * a.stride;
    }
    HWY_UNROLL(1)
    for (int64_t c = 0; c < channels; c += kPanelColumns) {
      Shorts window[kPositions];
      HWY_UNROLL(6)
      for (int64_t y = 0; y < kWindowSide; ++y) {
        HWY_UNROLL(6)
        for (int64_t x = 0; x < kWindowSide; ++x) {
          const auto bytes = hn::Xor(hn::LoadU(half, lines[y] + pixels[x] + c), to_signed);
          window[y * kWindowSide + x] =
              hn::PromoteTo(kI16, hn::BitCast(hn::Half<decltype(kI8)>(), bytes));
        }
        transform_line(window + y * kWindowSide, 1);
      }
      HWY_UNROLL(6)
      for (int64_t x = 0; x < kWindowSide; ++x) {
        transform_line(window + x, kWindowSide);
        HWY_UNROLL(6)
        for (int64_t at = x; at < kPositions; at += kWindowSide) {
          hn::Store(window[at], kI16, out + at * padded + c);
        }
      }
    }
    out += kPositions * padded;
  }
}

// Clang would split the instruction of VNNI in two, which halves its rate on Intel's cores.
HWY_INLINE Ints accumulate_pairs(Ints sums, Shorts inputs, Shorts weights) {
#if HWY_TARGET == HWY_AVX3_DL
  asm("vpdpwssd %2, %1, %0" : "+v"(sums.raw) : "v"(inputs.raw), "v"(weights.raw));
  return sums;
#else
  return add_pairs(sums, inputs, weights);
#endif
}

// The GEMM of one position.
struct Product {
  const int16_t* inputs;
  int64_t input_stride;
  const int16_t* weights;
  int64_t pairs;  // Of channels.
  int32_t* sums;
  int64_t tiles;
  // The weights of the next position are fetched meanwhile, so many with each pair.
  const int16_t* ahead;
  int64_t ahead_step;
};

template <int kVectors, int kTiles = kStripTiles>
HWY_INLINE void multiply_strips(Product p) {
  for (; p.tiles >= kTiles; p.tiles -= kTiles) {
    Ints sums[kTiles * kVectors];
    HWY_UNROLL(16)
    for (Ints& sum : sums) sum = hn::Zero(kI32);
    const int16_t* a = p.inputs;
    const int16_t* w = p.weights;
    const int16_t* end = a + 2 * p.pairs;
    HWY_UNROLL(1)
    do {
      gemm_tile::prefetch_to_l2(p.ahead);
      p.ahead += p.ahead_step;
      HWY_UNROLL(16)
      for (int i = 0; i < kTiles * kVectors; ++i) {
        sums[i] = accumulate_pairs(sums[i], broadcast_word(kI16, a + i / kVectors * p.input_stride),
                                   hn::Load(kI16, w + i % kVectors * 2 * kLanes));
      }
      a += 2;
      w += 2 * kLanes * kVectors;
    } while (a != end);
    HWY_UNROLL(16)
    for (int i = 0; i < kTiles * kVectors; ++i) {
      hn::Store(sums[i], kI32, p.sums + i / kVectors * kTileSums + i % kVectors * kLanes);
    }
    p.inputs += kTiles * p.input_stride;
    p.sums += kTiles * kTileSums;
  }
  if constexpr (kTiles > 1) {
    if (p.tiles > 0) multiply_strips<kVectors, std::bit_floor(unsigned{kTiles - 1})>(p);
  }
}

// The index of the tile's first pixel among the rows of C.
HWY_INLINE int64_t first_row(const gemm::Lhs& a, const TilePlace& tile) {
  return (tile.image * a.image_lines + tile.y) * a.line_rows + tile.x;
}

// The pixels of a tile are too far apart for the CPU to foresee.
HWY_INLINE void prefetch_floats(const gemm::Gemm& gemm, const TilePlace& tile, int64_t column) {
  const float* addend = gemm.integer_epilogue->addend;
  for (int64_t y = 0; y < kTileSide; ++y) {
    int64_t at = (first_row(gemm.a, tile) + y * gemm.a.line_rows) * gemm.c_stride + column;
    for (int64_t x = 0; x < kTileSide; ++x, at += gemm.c_stride) {
      gemm_tile::prefetch_to_l2(static_cast<const float*>(gemm.c) + at);
      if (addend != nullptr) gemm_tile::prefetch_to_l2(addend + at);
    }
  }
}

template <int kVectors>
HWY_NOINLINE void multiply_positions(const TileBlock& block, int64_t column) {
  const gemm::Gemm& gemm = block.gemm;
  const int64_t padded = round_up(block.channels, kPanelColumns);
  const int64_t pairs = ceil_div(block.channels, 2);
  const int64_t count = std::ssize(block.tiles);
  constexpr int64_t kPairWeights = 2 * kLanes * kVectors;
  const int64_t ahead_step = ceil_div(kPairWeights, ceil_div(count, kStripTiles));
  const auto* weights = static_cast<const int16_t*>(gemm.b) + column * kPositions * 2 * pairs;
  for (int64_t position = 0; position < kPositions; ++position) {
    if (position < count && gemm.config.b.type == gemm::GemmType::kDynamicInt8) {
      prefetch_floats(gemm, block.tiles[position], column);
    }
    const int16_t* next = weights + pairs * kPairWeights;
    multiply_strips<kVectors>({block.inputs + position * padded, kPositions * padded, weights,
                               pairs, block.sums + position * kPanelColumns, count, next,
                               ahead_step});
    weights = next;
  }
}

// The bytes of the input have become int8.
struct SignedInputs : gemm_tile::MethodDefaults {
  static constexpr std::optional<int32_t> kLhsOrigin = 128;
};

// Writes one vector of columns of a tile, through the epilogue of the GEMM.
HWY_NOINLINE void finish_tile(const gemm::Gemm& HWY_RESTRICT gemm, const TilePlace& tile,
                              int64_t column, const int32_t* HWY_RESTRICT sums) {
  const gemm::Lhs& a = gemm.a;
  Ints window[kPositions];
  HWY_UNROLL(6)
  for (int64_t x = 0; x < kWindowSide; ++x) {
    HWY_UNROLL(6)
    for (int64_t at = x; at < kPositions; at += kWindowSide) {
      window[at] = hn::Load(kI32, sums + at * kPanelColumns);
    }
    interpolate_line(window + x, kWindowSide);
  }
  HWY_ALIGN int32_t results[kTileSide][kTileSide * kLanes];
  HWY_UNROLL(4)
  for (int64_t y = 0; y < kTileSide; ++y) {
    Ints* line = window + y * kWindowSide;
    interpolate_line(line, 1);
    HWY_UNROLL(4)
    for (int64_t x = 0; x < kTileSide; ++x) {
      hn::Store(divide_by_576(line[x]), kI32, results[y] + x * kLanes);
    }
  }

  const Encoding encoding =
      a.encodings[gemm::has_image_encodings(gemm.config.b.type) ? tile.image : 0];
  std::array<int32_t, kTileSide> zero_points;
  std::array<float, kTileSide> scales;
  zero_points.fill(encoding.zero_point);
  scales.fill(encoding.scale);
  const gemm::PackedLhs pixels{.zero_points = zero_points.data(), .scales = scales.data()};
  const int64_t height = std::min(kTileSide, a.image_lines - tile.y);
  const int64_t width = std::min(kTileSide, a.line_rows - tile.x);
  gemm::Block part{.rows = {first_row(a, tile)}, .columns = {column, gemm.config.b.n}};
  const gemm_tile::Columns columns = gemm_tile::columns_of(gemm, part, 0);
  const Narrower narrow(gemm.integer_epilogue->range);
  HWY_UNROLL(1)
  for (int64_t y = 0; y < height; ++y, part.rows.begin += a.line_rows) {
    const gemm_tile::Sink sink = gemm_tile::sink_of(gemm, part);
    if (width == kTileSide) {
      gemm_tile::IntegerTile<SignedInputs, kTileSide, 1>(pixels, 0, columns, 0)
          .finish(results[y], sink, narrow);
      continue;
    }
    HWY_UNROLL(1)
    for (int64_t x = 0; x < width; ++x) {
      gemm_tile::IntegerTile<SignedInputs, 1, 1>(pixels, x, columns, 0)
          .finish(results[y] + x * kLanes, sink, narrow);
    }
  }
}

void multiply_panel(const TileBlock& block, int64_t column) {
  const int64_t vectors = block.gemm.config.b.n - column > kLanes ? 2 : 1;
  (vectors == 2 ? multiply_positions<2> : multiply_positions<1>)(block, column);
  const int32_t* sums = block.sums;
  for (const TilePlace& tile : block.tiles) {
    for (int64_t v = 0; v < vectors; ++v) {
      finish_tile(block.gemm, tile, column + v * kLanes, sums + v * kLanes);
    }
    sums += kTileSums;
  }
}

constexpr TileRoutines kRoutines{kPanelColumns, kStripTiles, transform_inputs, multiply_panel};
const TileRoutines* routines() { return &kRoutines; }

#else

const TileRoutines* routines() { return nullptr; }

#endif

}  // namespace
}  // namespace keel::core::quantized::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::core::quantized {

HWY_EXPORT(routines);
const TileRoutines* tile_routines() { return HWY_DYNAMIC_DISPATCH(routines)(); }

}  // namespace keel::core::quantized
#endif
