// The products within a decoder's attention. Their sizes are known only at run time and their
// operands are read once or twice, so they pack nothing, unlike a GEMM.
// Like all of Highway's -inl.h files, this is included once for each target.
#if defined(KEEL_DECODER_PRODUCTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KEEL_DECODER_PRODUCTS_INL_H
#undef KEEL_DECODER_PRODUCTS_INL_H
#else
#define KEEL_DECODER_PRODUCTS_INL_H
#endif

#include <algorithm>
#include <cstdint>
#include <utility>

#include "src/kernels/attention/decoder/task.h"
#include "src/kernels/common/lanes-inl.h"
#include "src/kernels/gemm/float_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace keel::core::HWY_NAMESPACE {
namespace {

using decoder::Matrix;
using f32::HWY_NAMESPACE::settle;

constexpr hn::ScalableTag<float> kFloats;
using Floats = hn::Vec<decltype(kFloats)>;
constexpr int64_t kFloatLanes = hn::MaxLanes(kFloats);
constexpr int64_t kLineFloats = decoder::kRowPadding;  // In a cache line.
constexpr hn::FixedTag<float, 4> kQuad;
using Quad = hn::Vec<decltype(kQuad)>;

// A tile's sums are 4 by this many vectors, which leaves registers for its operands.
constexpr int kTileSide = HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3 ? 3 : 4;

// Rows of a cache may lie a power of two apart, and then share a few sets of L1. So this asks for
// L2.
HWY_INLINE void prefetch(const float* address) { __builtin_prefetch(address, 0, 2); }

HWY_INLINE void prefetch_rows(Matrix<const float> matrix, int64_t rows, int64_t columns) {
  // Rows that adjoin are taken as one, which spares the inner loop a start for each.
  if (matrix.row_stride == columns) columns *= std::exchange(rows, 1);
  for (int64_t r = 0; r < rows; ++r) {
    for (int64_t c = 0; c < columns; c += kLineFloats) prefetch(matrix.row(r) + c);
  }
}

// C = A * B, or C += A * B. The rows of C are contiguous, and have room for whole vectors.
struct Product {
  Matrix<const float> a;
  Matrix<const float> b;
  Matrix<float> c;
  int64_t m;
  int64_t k;
  int64_t n;
  bool adds;
};

// Calls `body.template operator()<N>()` for N = min(count, kMost).
template <int kMost, typename Body>
HWY_INLINE void with_constant(int64_t count, const Body& body) {
  if constexpr (kMost > 1) {
    if (count < kMost) return with_constant<kMost - 1>(count, body);
  }
  body.template operator()<kMost>();
}

template <int kRows, int kVectors>
HWY_NOINLINE void multiply_tile(const Product& p, int64_t row, int64_t column) {
  Floats sums[kRows][kVectors];
  KEEL_UNROLL for (int i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] =
      hn::Zero(kFloats);
  Matrix<const float> a = p.a.from_row(row);
  Matrix<const float> b = p.b;
  b.data += column;
  HWY_ASSUME(p.k > 0);
  for (int64_t k = p.k; k > 0; --k, a.data += a.column_stride, b.data += b.row_stride) {
    Floats right[kVectors];
    KEEL_UNROLL for (int v = 0; v < kVectors; ++v) right[v] =
        hn::LoadU(kFloats, b.data + v * kFloatLanes);
    KEEL_UNROLL for (int r = 0; r < kRows; ++r) {
      const Floats left = hn::Set(kFloats, *a.row(r));
      KEEL_UNROLL for (int v = 0; v < kVectors; ++v) {
        sums[r][v] = hn::MulAdd(left, right[v], sums[r][v]);
        settle(sums[r][v]);
      }
    }
  }
  const Matrix<float> c = p.c.from_row(row);
  const bool adds = p.adds;
  KEEL_UNROLL for (int r = 0; r < kRows; ++r) {
    KEEL_UNROLL for (int v = 0; v < kVectors; ++v) {
      float* to = c.row(r) + column + v * kFloatLanes;
      hn::StoreU(adds ? hn::Add(hn::LoadU(kFloats, to), sums[r][v]) : sums[r][v], kFloats, to);
    }
  }
}

// For a B with contiguous rows. A may have any strides.
HWY_MAYBE_UNUSED void multiply_by_rows(const Product& p) {
  constexpr int kRows = 4;
  for (int64_t column = 0; column < p.n; column += kTileSide * kFloatLanes) {
    for (int64_t row = 0; row < p.m; row += kRows) {
      if (p.a.column_stride == 1 && row + kRows < p.m)
        prefetch_rows(p.a.from_row(row + kRows), kRows, p.k);
      with_constant<kRows>(p.m - row, [&]<int kM>() KEEL_LANES_BODY {
        with_constant<kTileSide>(ceil_div(p.n - column, kFloatLanes),
                                 [&]<int kN>()
                                     KEEL_LANES_BODY { multiply_tile<kM, kN>(p, row, column); });
      });
    }
  }
}

template <class D>
HWY_INLINE Quad add_quads(D /*d*/, hn::Vec<D> vector) {
  if constexpr (hn::MaxLanes(D()) == 4) {
    return vector;
  } else {
    const hn::Half<D> half;
    return add_quads(half, hn::Add(hn::LowerHalf(half, vector), hn::UpperHalf(half, vector)));
  }
}

// The sum of the lanes of each of four vectors.
HWY_INLINE Quad sum_each(const Floats (&vectors)[4]) {
  const auto fold = [](auto d, auto x, auto y) KEEL_LANES_BODY {
    return hn::Add(
        hn::BitCast(kFloats, hn::InterleaveLower(d, hn::BitCast(d, x), hn::BitCast(d, y))),
        hn::BitCast(kFloats, hn::InterleaveUpper(d, hn::BitCast(d, x), hn::BitCast(d, y))));
  };
  return add_quads(
      kFloats, fold(hn::Repartition<uint64_t, decltype(kFloats)>(),
                    fold(kFloats, vectors[0], vectors[1]), fold(kFloats, vectors[2], vectors[3])));
}

// `ahead` is the distance to the part of B that should be fetched meanwhile.
template <int kRows>
HWY_INLINE void dot_tile(const Product& p, int64_t row, int64_t column, int64_t ahead) {
  Floats sums[kRows][4];
  const Matrix<const float> a = p.a.from_row(row);
  const float* columns[4];
  KEEL_UNROLL for (int c = 0; c < 4; ++c) {
    columns[c] = p.b.data + std::min(column + c, p.n - 1) * p.b.column_stride;
    KEEL_UNROLL for (int r = 0; r < kRows; ++r) sums[r][c] = hn::Zero(kFloats);
  }
  const auto add_products = [&](int64_t k, int64_t count) KEEL_LANES_BODY {
    const auto load = [&](const float* from) KEEL_LANES_BODY {
      const Floats whole = hn::LoadU(kFloats, from + k);
      return count == kFloatLanes ? whole : hn::IfThenElseZero(hn::FirstN(kFloats, count), whole);
    };
    Floats left[kRows];
    KEEL_UNROLL for (int r = 0; r < kRows; ++r) left[r] = load(a.row(r));
    KEEL_UNROLL for (int c = 0; c < 4; ++c) {
      const Floats right = load(columns[c]);
      KEEL_UNROLL for (int r = 0; r < kRows; ++r) {
        sums[r][c] = hn::MulAdd(left[r], right, sums[r][c]);
        settle(sums[r][c]);
      }
    }
  };
  const auto fetch_ahead = [&](int64_t k) KEEL_LANES_BODY {
    KEEL_UNROLL for (const float* each : columns) prefetch(each + k + ahead);
  };
  // A cache line at a time. With narrow vectors the loop would cost as much as the products.
  int64_t k = 0;
  for (; k + kLineFloats <= p.k; k += kLineFloats) {
    KEEL_UNROLL for (int i = 0; i < kLineFloats; i += kFloatLanes) add_products(k + i, kFloatLanes);
    fetch_ahead(k);
  }
  if (k < p.k) fetch_ahead(k);
  for (; k < p.k; k += kFloatLanes) add_products(k, std::min(kFloatLanes, p.k - k));
  KEEL_UNROLL for (int r = 0; r < kRows; ++r) {
    float* to = p.c.row(row + r) + column;
    const Quad sum = sum_each(sums[r]);
    hn::StoreU(p.adds ? hn::Add(hn::LoadU(kQuad, to), sum) : sum, kQuad, to);
  }
}

// How many lines of `length` floats to fetch ahead, to cover the latency of memory.
HWY_INLINE int64_t lines_ahead(int64_t length) {
  constexpr int64_t kFloatsAhead = 1024;
  return round_up(ceil_div(kFloatsAhead, length), 4);
}

// For an A with contiguous rows, and a B with contiguous columns that comes from memory.
HWY_MAYBE_UNUSED HWY_NOINLINE void multiply_by_columns(const Product product) {
  const int64_t lead = lines_ahead(product.k);
  for (int64_t column = 0; column < product.n; column += 4) {
    const int64_t ahead = column + lead < product.n ? lead * product.b.column_stride : 0;
    for (int64_t row = 0; row < product.m; row += kTileSide) {
      with_constant<kTileSide>(product.m - row, [&]<int kM>() KEEL_LANES_BODY {
        dot_tile<kM>(product, row, column, ahead);
      });
    }
  }
}

}  // namespace
}  // namespace keel::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
