// float32 in Highway. A is read in place, and B lies in panels one vector wide, which tiles of any
// shape can read: tall ones for few columns, wide ones for few rows.
#include <array>
#include <cstring>
#include <utility>

#include "src/kernels/gemm/float_operands.h"
#include "src/kernels/gemm/highway_microkernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/kernels/gemm/portable/float32.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "src/kernels/gemm/float_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace keel::core::gemm::HWY_NAMESPACE {
namespace {

using namespace f32::HWY_NAMESPACE;
using f32::Epilogue;

constexpr int kMaxTileRows = 8;
constexpr int kMaxTileVectors = 4;
// The loop over K is unrolled this often, and prefetches once in each round.
constexpr int kUnroll = 4;

// A tile needs a register for each sum, one for each vector of B and one for A, and it takes eight
// sums to hide the latency of a multiply-add. CPUs without that instruction get few shapes.
constexpr bool kHas32Registers = HWY_ARCH_ARM_A64 || (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3);
constexpr std::array<int, kMaxTileVectors> kMaxRows = kHas32Registers  ? std::array{8, 8, 6, 6}
                                                      : HWY_NATIVE_FMA ? std::array{8, 6, 4, 2}
                                                                       : std::array{4, 4, 3, 1};

// A rectangle of C that tiles of one shape cover.
struct TileGrid {
  int64_t row;
  int64_t tiles_down;
  int64_t column;
  int64_t tiles_across;
  // While it works, the grid fetches the part of B that lies `ahead` bytes further on, by
  // `fetch_step` bytes in each round. Its rows of tiles share that job, from `first_share` on.
  int64_t ahead;
  int64_t fetch_step;
  int64_t first_share;
};

HWY_INLINE const float* b_data(const Gemm& p) { return static_cast<const float*>(p.b); }
HWY_INLINE float* c_data(const Gemm& p) { return static_cast<float*>(p.c); }

template <int kRows, int kVectors>
HWY_INLINE void add_outer_product(FloatTile<kRows, kVectors>& tile, const float* const (&a)[kRows],
                                  int64_t k, const float* b, int64_t panel_stride) {
  Vector weights[kVectors];
  KEEL_UNROLL for (int v = 0; v < kVectors; ++v) weights[v] = load(b + v * panel_stride);
  KEEL_UNROLL for (int r = 0; r < kRows; ++r) {
    const Vector factor = splat(a[r][k]);
    KEEL_UNROLL for (int v = 0; v < kVectors; ++v) {
      tile.sums[v][r] = hn::MulAdd(factor, weights[v], tile.sums[v][r]);
      settle(tile.sums[v][r]);
    }
  }
}

// Into the second-level cache. The address need not be valid.
HWY_INLINE void prefetch(uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(*-no-int-to-ptr)
}

// The processor's own prefetcher takes a few misses to notice each new row. So a tile with a long K
// asks for its part of C, and for the start of the next rows of A.
constexpr int64_t kShortestPrefetchedK = 192;

template <int kRows, int kLines>
HWY_INLINE void prefetch_rows(const float* base, int64_t offset, int64_t stride) {
  uintptr_t row = reinterpret_cast<uintptr_t>(base) + offset * sizeof(float);
  KEEL_UNROLL for (int r = 0; r < kRows; ++r, row = opaque(row + stride * sizeof(float))) {
    KEEL_UNROLL for (int line = 0; line < kLines; ++line) prefetch(row + line * kAlignment);
  }
}

// For a GEMM of one vector's width, where a broadcast for each multiply-add would be more than
// the loads can give. One broadcast brings two elements of A, and their sums are kept side by side.
template <int kRows>
void multiply_in_pairs(const Gemm& p, const TileGrid& grid) {
  constexpr hn::Repartition<double, Floats> kPairs;
  const int64_t length = p.a.k;
  const int64_t k_stride = p.config.k_bytes / kFloatBytes;
  RowCursor cursor(p.a, grid.row);
  for (int64_t down = 0; down < grid.tiles_down; ++down) {
    const int64_t row = grid.row + down * kRows;
    const float* a[kRows];
    cursor.take(a);
    FloatTile<kRows, 2> pairs;
    pairs.start(Epilogue(), 0);
    const float* b = b_data(p);
    for (int64_t k : p.a.segments) {
      HWY_UNROLL(1)
      for (const int64_t end = k + length - 1; k < end; k += 2, b = opaque(b + 2 * k_stride)) {
        const Vector weights[] = {hn::InterleaveLower(kFloats, load(b), load(b + k_stride)),
                                  hn::InterleaveUpper(kFloats, load(b), load(b + k_stride))};
        KEEL_UNROLL for (int r = 0; r < kRows; ++r) {
          double both = 0;
          std::memcpy(&both, a[r] + k, sizeof(both));
          const Vector factors = hn::BitCast(kFloats, hn::Set(kPairs, both));
          KEEL_UNROLL for (int v = 0; v < 2; ++v) {
            pairs.sums[v][r] = hn::MulAdd(factors, weights[v], pairs.sums[v][r]);
            settle(pairs.sums[v][r]);
          }
        }
      }
      b += length % 2 * k_stride;
    }
    FloatTile<kRows, 1> tile;
    tile.start(p.epilogue, 0);
    KEEL_UNROLL for (int r = 0; r < kRows; ++r) {
      const Vector even = hn::InterleaveLower(kFloats, pairs.sums[0][r], pairs.sums[1][r]);
      const Vector odd = hn::InterleaveUpper(kFloats, pairs.sums[0][r], pairs.sums[1][r]);
      tile.sums[0][r] +=
          hn::InterleaveLower(kFloats, even, odd) + hn::InterleaveUpper(kFloats, even, odd);
    }
    if (length % 2 != 0) {
      b = b_data(p) + (length - 1) * k_stride;
      for (const int64_t start : p.a.segments) {
        add_outer_product(tile, a, start + length - 1, b, 0);
        b += length * k_stride;
      }
    }
    tile.finish(p.epilogue, row, 0);
    tile.store(c_data(p) + row * p.c_stride, p.c_stride, p.config.b.n);
  }
}

template <int kRows, int kVectors>
void multiply_tiles(const Gemm& p, const TileGrid& grid) {
  const int64_t length = p.a.k;
  const int64_t panel_stride = p.config.panel_bytes / kFloatBytes;
  const int64_t k_stride = p.config.k_bytes / kFloatBytes;
  const int64_t n = p.config.b.n;
  const int64_t fetch_step = grid.fetch_step;
  const int64_t share_bytes = length / kUnroll * std::ssize(p.a.segments) * fetch_step;
  const bool is_long = length >= kShortestPrefetchedK;
  RowCursor cursor(p.a, grid.row);
  for (int64_t down = 0; down < grid.tiles_down; ++down) {
    const int64_t row = grid.row + down * kRows;
    const float* a[kRows];
    cursor.take(a);
    const auto share = static_cast<uint64_t>(grid.first_share + down);
    const uintptr_t fetch_offset = grid.ahead + share % kVectors * panel_stride * sizeof(float) +
                                   share / kVectors * share_bytes;
    for (int64_t across = 0; across < grid.tiles_across; ++across) {
      const int64_t column = grid.column + across * kVectors * kLanes;
      const float* b = b_data(p) + (grid.column / kLanes + across * kVectors) * panel_stride;
      uintptr_t fetch = reinterpret_cast<uintptr_t>(b) + fetch_offset;
      FloatTile<kRows, kVectors> tile;
      tile.start(p.epilogue, column);
      if (is_long) {
        prefetch_rows<kRows, 1>(c_data(p) + row * p.c_stride + column, kVectors * kLanes - 1,
                                p.c_stride);
        if (across == grid.tiles_across - 1)
          prefetch_rows<kRows, 4>(a[0], kRows * p.a.stride, p.a.stride);
      }
      for (int64_t k : p.a.segments) {
        const int64_t end = k + length;
        for (; k + kUnroll <= end; k += kUnroll, fetch += fetch_step) {
          prefetch(fetch);
          KEEL_UNROLL for (int i = 0; i < kUnroll; ++i, b = opaque(b + k_stride)) {
            add_outer_product(tile, a, k + i, b, panel_stride);
          }
        }
        HWY_UNROLL(1)
        for (; k < end; ++k, b += k_stride) add_outer_product(tile, a, k, b, panel_stride);
      }
      tile.finish(p.epilogue, row, column);
      tile.store(c_data(p) + row * p.c_stride + column, p.c_stride, n - column);
    }
  }
}

// With only a column or two, the lanes run along K and are added up at the end.
template <int kRows>
HWY_INLINE void dot_tile(const Gemm& p, RowCursor& cursor, int64_t row) {
  const float* a[kRows];
  cursor.take(a);
  const int64_t whole = p.a.k / kLanes * kLanes;
  const auto tail = hn::FirstN(kFloats, p.a.k - whole);
  FloatTile<kRows, 1> tile;
  tile.start(p.epilogue, 0);
  for (int64_t column = 0; column < p.config.b.n; ++column) {
    Vector sums[kRows];
    KEEL_UNROLL for (Vector& sum : sums) sum = hn::Zero(kFloats);
    const float* b = b_data(p) + column * p.config.b.k;
    for (const int64_t start : p.a.segments) {
      for (int64_t k = 0; k < whole; k += kLanes) {
        const Vector weights = load(b + k);
        KEEL_UNROLL for (int r = 0; r < kRows; ++r) {
          sums[r] = hn::MulAdd(load(a[r] + start + k), weights, sums[r]);
        }
      }
      if (whole != p.a.k) {
        const Vector weights = hn::MaskedLoad(tail, kFloats, b + whole);
        KEEL_UNROLL for (int r = 0; r < kRows; ++r) {
          const Vector values = hn::MaskedLoad(tail, kFloats, a[r] + start + whole);
          sums[r] = hn::MulAdd(values, weights, sums[r]);
        }
      }
      b += p.a.k;
    }
    const auto lane = hn::Eq(hn::Iota(kFloats, 0), splat(static_cast<float>(column)));
    KEEL_UNROLL for (int r = 0; r < kRows; ++r) {
      tile.sums[0][r] += hn::IfThenElseZero(lane, hn::SumOfLanes(kFloats, sums[r]));
    }
  }
  tile.finish(p.epilogue, row, 0);
  tile.store(c_data(p) + row * p.c_stride, p.c_stride, p.config.b.n);
}

void dot_products(const Gemm& p, const Block& block) {
  const IndexRange rows = block.rows;
  constexpr int kRows = kMaxRows[0];
  RowCursor cursor(p.a, rows.begin);
  int64_t row = rows.begin;
  for (; row + kRows <= rows.end; row += kRows) dot_tile<kRows>(p, cursor, row);
  for (; row < rows.end; ++row) dot_tile<1>(p, cursor, row);
}

// The tiles of one width.
struct TileFamily {
  int64_t vectors;
  int64_t max_rows;
  std::array<void (*)(const Gemm&, const TileGrid&), kMaxTileRows> by_rows;  // Less one.
};

template <int kVectors>
constexpr TileFamily kFamily = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
  return TileFamily{kVectors, sizeof...(kIndex), {multiply_tiles<kIndex + 1, kVectors>...}};
}(std::make_integer_sequence<int, kMaxRows[kVectors - 1]>());

constexpr std::array kFamilies = {kFamily<1>, kFamily<2>, kFamily<3>, kFamily<4>};

// Only AVX2 has been measured to gain.
constexpr TileFamily kPairedFamily = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
  return TileFamily{1, sizeof...(kIndex), {multiply_in_pairs<kIndex + 1>...}};
}(std::make_integer_sequence<int, HWY_TARGET == HWY_AVX2 ? kMaxRows[1] : 0>());

// Covers `rows` by `across` tiles. The tiles differ in height by one row at most,
// because a low one takes nearly as long as a full one.
void cover(const TileFamily& family, const Gemm& p, IndexRange rows, int64_t column, int64_t across,
           int64_t ahead) {
  const int64_t down = ceil_div(rows.size(), family.max_rows);
  const int64_t height = rows.size() / down;
  const int64_t higher = rows.size() % down;
  const int64_t round_bytes = kUnroll * family.vectors * kLanes * kFloatBytes;
  const int64_t step = ahead == 0 ? 0 : std::min<int64_t>(ceil_div(round_bytes, down), kAlignment);
  if (higher != 0) family.by_rows[height](p, {rows.begin, higher, column, across, ahead, step, 0});
  const int64_t row = rows.begin + higher * (height + 1);
  family.by_rows[height - 1](p, {row, down - higher, column, across, ahead, step, higher});
}

TileShape tile_for(const Config& config, int64_t rows) {
  constexpr int64_t kUsualVectors = kHas32Registers ? 4 : 2;
  constexpr int64_t kLowTileVectors = kHas32Registers ? 4 : 3;
  const auto of_width = [](int64_t vectors) {
    return TileShape{kMaxRows[vectors - 1], vectors * kLanes};
  };
  if (config.blocking.tile_vectors != 0) return of_width(config.blocking.tile_vectors);
  // The widest tile that takes all the rows at once, if there is one.
  for (int64_t vectors = kMaxTileVectors; vectors >= kUsualVectors; --vectors) {
    if (rows <= kMaxRows[vectors - 1]) return of_width(vectors);
  }
  // Eight long rows of A crowd L1, which a core may have to share.
  const bool is_crowded = 8 * config.b.k * kFloatBytes >= config.blocking.l1_bytes * 3 / 4;
  const bool is_wide = config.b.n >= 8 * kLowTileVectors * kLanes;
  return of_width(is_crowded && is_wide ? kLowTileVectors : kUsualVectors);
}

// A recurrent layer comes here for each step, so nothing is spent on choosing tiles.
void multiply_row(const Gemm& p, int64_t row, int64_t column, int64_t panels) {
  constexpr int kWidest = 8;  // A lone row needs so many vectors for its eight sums.
  const Blocking& blocking = p.config.blocking;
  const bool is_cached = p.config.matrix_bytes <= 4 * blocking.rhs_block_bytes;
  if ((is_cached || blocking.prefers_many_streams) && panels >= kWidest) {
    multiply_tiles<1, kWidest>(p, {row, 1, column, panels / kWidest});
    column += panels / kWidest * kWidest * kLanes;
    panels %= kWidest;
  }
  const int64_t rest = panels % kMaxTileVectors;
  if (panels > rest)
    multiply_tiles<1, kMaxTileVectors>(p, {row, 1, column, panels / kMaxTileVectors});
  if (rest > 0) kFamilies[rest - 1].by_rows[0](p, {row, 1, column + (panels - rest) * kLanes, 1});
}

void multiply_block(const Gemm& p, const Block& block) {
  // Below this, adding up the pairs takes the time that they save.
  constexpr int64_t kShortestPairedK = 16;
  // Where tiles of two widths share the rows of A, they take turns after this many.
  constexpr int64_t kSharedRows = 96;
  const IndexRange rows = block.rows;
  if (kPairedFamily.max_rows > 0 && p.config.b.n <= kLanes && p.a.k >= kShortestPairedK) {
    cover(kPairedFamily, p, rows, 0, 1, 0);
    return;
  }
  const int64_t column = block.columns.begin;
  const int64_t panels = ceil_div(block.columns.size(), kLanes);
  if (rows.size() == 1 && p.config.blocking.tile_vectors == 0) {
    multiply_row(p, rows.begin, column, panels);
    return;
  }
  const int64_t vectors = block.tile_columns / kLanes;
  int64_t across = panels / vectors;
  int64_t rest = panels % vectors;
  // A tile of one vector is bound by its loads.
  if (rest == 1 && across > 0 && vectors < kMaxTileVectors) {
    --across;
    rest += vectors;
  }
  const int64_t rest_column = column + across * vectors * kLanes;
  const int64_t turns = across > 0 && rest > 0 ? ceil_div(rows.size(), kSharedRows) : 1;
  for (int64_t turn = 0; turn < turns; ++turn) {
    const IndexRange part =
        turns == 1 ? IndexRange{0, rows.size()} : part_of(rows.size(), turns, turn);
    const IndexRange some{rows.begin + part.begin, rows.begin + part.end};
    if (across > 0) cover(kFamilies[vectors - 1], p, some, column, across, block.prefetch_bytes);
    if (rest > 0) cover(kFamilies[rest - 1], p, some, rest_column, 1, block.prefetch_bytes);
  }
}

bool fits_one_vector(const RhsFormat& b) { return b.n <= (b.in_place ? 1 : kLanes); }

// Tiles would leave three lanes in four idle, and the segments are long enough to fill a vector.
bool is_narrow(const RhsFormat& b) {
  return b.in_place || (b.n * 4 <= kLanes && b.k / b.segments >= kLanes);
}

constexpr Microkernel kList[] = {{.name = "float32 dot products",
                                  .types = type_set(GemmType::kFloat32),
                                  .needs = features_of(HWY_TARGET),
                                  .mr = kMaxRows[0],
                                  .nr = kLanes,
                                  .kr = 1,
                                  .rhs = kFloatColumns,
                                  .run = dot_products,
                                  .accepts = fits_one_vector,
                                  .is_preferred = is_narrow},
                                 {.name = "float32 tiles",
                                  .types = type_set(GemmType::kFloat32),
                                  .needs = features_of(HWY_TARGET),
                                  .mr = kMaxRows[0],
                                  .nr = kLanes,
                                  .kr = 1,
                                  .rhs = float_panels(kLanes),
                                  .run = multiply_block,
                                  .tile_for = tile_for}};
constexpr MicrokernelSpan kMicrokernels = kList;

}  // namespace
}  // namespace keel::core::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
KEEL_EXPORT_MICROKERNELS(add_portable_float32, KEEL_IN_EACH_TARGET(kMicrokernels))
#endif
