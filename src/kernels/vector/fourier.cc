// The transform of n reals is one of n / 2 complex points, made of the even and the odd samples,
// and a pass that tells the two apart. The complex transform is Stockham's, which needs no bit
// reversal: every stage pairs the two halves of the array, and interleaves runs of the results.
#include <complex>
#include <numbers>
#include <utility>
#include <vector>

#include "src/kernels/common/fourier.h"
#include "src/kernels/vector/families.h"

#ifndef KEEL_SIMD_FOURIER_TABLES
#define KEEL_SIMD_FOURIER_TABLES
namespace keel::core {

struct FourierTables {
  int64_t points;
  // For each stage, the real parts of its points / 2 roots, and then the imaginary ones.
  std::vector<float> stage_roots;
  std::vector<float> final_roots;  // The same for the last pass, with `points` of each.
};

}  // namespace keel::core
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/kernels/vector/fourier.cc"
#include "hwy/foreach_target.h"
// Only after foreach_target.h:
#include "src/kernels/common/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace keel::core::HWY_NAMESPACE {
namespace {

constexpr hn::CappedTag<float, 16> kFloats;
constexpr hn::RebindToSigned<decltype(kFloats)> kInts;
constexpr int64_t kLanes = hn::MaxLanes(kFloats);

using Floats = hn::Vec<decltype(kFloats)>;

// Where the lanes from `first` on come from, if runs of two vectors take turns.
HWY_INLINE auto interleaving(int32_t run, int32_t first) {
  const auto place = hn::Iota(kInts, first);
  const auto within = hn::Set(kInts, run - 1);
  const auto lane = hn::Or(hn::AndNot(within, hn::ShiftRight<1>(place)), hn::And(within, place));
  const auto vector =
      hn::IfThenElseZero(hn::TestBit(place, hn::Set(kInts, run)), hn::Set(kInts, kLanes));
  return hn::IndicesFromVec(kFloats, hn::Add(lane, vector));
}

// An array holds `points` real parts and then as many imaginary ones.
template <bool kHasShortRuns>
HWY_INLINE void butterflies(int64_t points, int32_t run, const float* roots, const float* from,
                            float* to) {
  const auto lower = interleaving(kHasShortRuns ? run : 1, 0);
  const auto upper = interleaving(kHasShortRuns ? run : 1, kLanes);
  const auto store = [&](Floats sums, Floats differences, float* at) KEEL_LANES_BODY {
    if constexpr (kHasShortRuns) {
      hn::Store(hn::TwoTablesLookupLanes(kFloats, sums, differences, lower), kFloats, at);
      hn::Store(hn::TwoTablesLookupLanes(kFloats, sums, differences, upper), kFloats, at + kLanes);
    } else {
      hn::Store(sums, kFloats, at);
      hn::Store(differences, kFloats, at + run);
    }
  };
  const int64_t half = points / 2;
  for (int64_t i = 0; i < half; i += kLanes) {
    const Floats low_re = hn::Load(kFloats, from + i);
    const Floats low_im = hn::Load(kFloats, from + points + i);
    const Floats high_re = hn::Load(kFloats, from + half + i);
    const Floats high_im = hn::Load(kFloats, from + points + half + i);
    const Floats root_re = hn::LoadU(kFloats, roots + i);
    const Floats root_im = hn::LoadU(kFloats, roots + half + i);
    const Floats re = hn::Sub(low_re, high_re);
    const Floats im = hn::Sub(low_im, high_im);
    float* at = to + i + (i & -run);
    store(hn::Add(low_re, high_re), hn::MulSub(re, root_re, hn::Mul(im, root_im)), at);
    store(hn::Add(low_im, high_im), hn::MulAdd(re, root_im, hn::Mul(im, root_re)), at + points);
  }
}

HWY_INLINE void untangle(const FourierTables& tables, const float* from, float* bins) {
  const int64_t points = tables.points;
  const Floats half = hn::Set(kFloats, 0.5F);
  for (int64_t k = 0; k < points; k += kLanes) {
    const float* mirror = from + points - k - (kLanes - 1);
    const Floats a_re = hn::Load(kFloats, from + k);
    const Floats a_im = hn::Load(kFloats, from + points + k);
    const Floats b_re = hn::Reverse(kFloats, hn::LoadU(kFloats, mirror));
    const Floats b_im = hn::Reverse(kFloats, hn::LoadU(kFloats, mirror + points));
    // Twice the transforms of the even samples and of the odd ones.
    const Floats even_re = hn::Add(a_re, b_re);
    const Floats even_im = hn::Sub(a_im, b_im);
    const Floats odd_re = hn::Add(a_im, b_im);
    const Floats odd_im = hn::Sub(b_re, a_re);
    const Floats root_re = hn::LoadU(kFloats, &tables.final_roots[k]);
    const Floats root_im = hn::LoadU(kFloats, &tables.final_roots[points + k]);
    const Floats re = hn::NegMulAdd(odd_im, root_im, hn::MulAdd(odd_re, root_re, even_re));
    const Floats im = hn::MulAdd(odd_im, root_re, hn::MulAdd(odd_re, root_im, even_im));
    hn::StoreInterleaved2(hn::Mul(re, half), hn::Mul(im, half), kFloats, bins + 2 * k);
  }
  // Point 0 is its own mirror image, so the loop read a stray element for it.
  bins[0] = from[0] + from[points];
  bins[2 * points] = from[0] - from[points];
  bins[1] = bins[2 * points + 1] = 0;
}

void transform_row(const FourierTables& tables, const float* row, float* bins, float* scratch) {
  const int64_t points = tables.points;
  float* from = scratch;
  float* to = scratch + 2 * points;
  for (int64_t i = 0; i < points; i += kLanes) {
    Floats even;
    Floats odd;
    hn::LoadInterleaved2(kFloats, row + 2 * i, even, odd);
    hn::Store(even, kFloats, from + i);
    hn::Store(odd, kFloats, from + points + i);
  }
  const float* roots = tables.stage_roots.data();
  for (int32_t run = 1; run < points; run *= 2, roots += points) {
    if (run < kLanes) {
      butterflies<true>(points, run, roots, from, to);
    } else {
      butterflies<false>(points, run, roots, from, to);
    }
    std::swap(from, to);
  }
  untangle(tables, from, bins);
}

}  // namespace
}  // namespace keel::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::core {

HWY_EXPORT(transform_row);

namespace {

constexpr int64_t kShortest = 64;      // A stage fills the widest vector.
constexpr int64_t kLongest = 1 << 20;  // The tables grow faster than the row.

FourierTables make_tables(int64_t points) {
  FourierTables tables{.points = points, .final_roots = std::vector<float>(2 * points)};
  for (int64_t k = 0; k < points; ++k) {
    const std::complex<double> root = std::polar(1.0, -std::numbers::pi * k / points);
    tables.final_roots[k] = static_cast<float>(root.real());
    tables.final_roots[points + k] = static_cast<float>(root.imag());
  }
  for (int64_t run = 1; run < points; run *= 2) {
    for (const int64_t part : {int64_t{0}, points}) {
      for (int64_t i = 0; i < points / 2; ++i) {
        tables.stage_roots.push_back(tables.final_roots[part + 2 * (i & -run)]);
      }
    }
  }
  return tables;
}

RowTransform vector_transform(int64_t length) {
  if (length < kShortest || length > kLongest) return {};
  return {[tables = make_tables(length / 2)](const float* row, std::complex<float>* bins,
                                             std::byte* scratch) {
            HWY_DYNAMIC_DISPATCH(transform_row)
            (tables, row, reinterpret_cast<float*>(bins), reinterpret_cast<float*>(scratch));
          },
          2 * length * static_cast<int64_t>(sizeof(float)) + static_cast<int64_t>(kTailPadding)};
}

}  // namespace

void add_simd_fourier_kernels(KernelRegistry& registry) {
  registry.add_simd({Op::RFFT2D, Op::CUSTOM}, [](const KernelRequest& node) {
    return fourier_kernel(node, vector_transform);
  });
}

}  // namespace keel::core
#endif
