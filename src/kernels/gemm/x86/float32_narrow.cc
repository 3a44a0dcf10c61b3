// float32 with so few columns that a panel would leave half of a vector idle. Here each column has
// kStep neighbouring lanes, which take as many steps of K at once and are added up at the end.
#include <algorithm>
#include <cstring>

#include "src/kernels/gemm/float_operands.h"
#include "src/kernels/gemm/highway_microkernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/kernels/gemm/x86/float32_narrow.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "src/kernels/gemm/float_tile-inl.h"

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
HWY_BEFORE_NAMESPACE();
namespace keel::core::gemm::HWY_NAMESPACE {
namespace {

using namespace f32::HWY_NAMESPACE;

constexpr int kTileRows = 8;

// Each segment is padded with zeros to whole steps.
template <int64_t kStep>
int64_t panel_bytes(const Config& config) {
  const RhsFormat& b = config.b;
  return b.segments * ceil_div(b.k / b.segments, kStep) * kLanes * kFloatBytes;
}

template <int64_t kStep>
void pack_panel(const PanelSource& source, std::byte* panel, int32_t* /*terms*/) {
  const RhsFormat b = source.config.b;
  const int64_t length = b.k / b.segments;
  const float* first = static_cast<const float*>(source.data) + source.first;
  auto* to = reinterpret_cast<float*>(panel);
  for (int64_t start = 0; start < b.k; start += length) {
    for (int64_t k = start; k < start + length; k += kStep, to += kLanes) {
      hn::StoreU(hn::Zero(kFloats), kFloats, to);
      for (int64_t i = 0; i < std::min(kStep, start + length - k); ++i) {
        HWY_UNROLL(1)
        for (int64_t n = 0; n < b.n; ++n) {
          to[n * kStep + i] = first[b.transposed ? n * b.stride + k + i : (k + i) * b.stride + n];
        }
      }
    }
  }
}

// kStep elements of A, for every column.
template <int64_t kStep>
HWY_INLINE Vector repeated(const float* from) {
  if constexpr (kStep == 2) {
    double both = 0;
    std::memcpy(&both, from, sizeof(both));
    return hn::BitCast(kFloats, hn::Set(hn::Repartition<double, Floats>(), both));
  } else {
    return hn::LoadDup128(kFloats, from);
  }
}

template <int64_t kStep, int kRows>
HWY_INLINE void multiply_tile(const Gemm& p, RowCursor& cursor, int64_t row) {
  const float* a[kRows];
  cursor.take(a);
  const int64_t rest = p.a.k % kStep;
  const int64_t whole = p.a.k - rest;
  const hn::RebindToSigned<Floats> ints;
  const auto lane = hn::Iota(ints, 0);
  const auto is_present =
      hn::RebindMask(kFloats, hn::Lt(hn::And(lane, hn::Set(ints, kStep - 1)), hn::Set(ints, rest)));
  Vector sums[kRows];
  KEEL_UNROLL for (Vector& sum : sums) sum = hn::Zero(kFloats);
  const auto* b = static_cast<const float*>(p.b);
  for (int64_t k : p.a.segments) {
    HWY_UNROLL(2)
    for (const int64_t end = k + whole; k < end; k += kStep, b += kLanes) {
      const Vector weights = load(b);
      KEEL_UNROLL for (int r = 0; r < kRows; ++r) {
        sums[r] = hn::MulAdd(repeated<kStep>(a[r] + k), weights, sums[r]);
      }
    }
    if (rest == 0) continue;
    // What follows the segment may be infinite, so a zero weight does not suffice.
    KEEL_UNROLL for (int r = 0; r < kRows; ++r) {
      const Vector factors = hn::IfThenElseZero(is_present, repeated<kStep>(a[r] + k));
      sums[r] = hn::MulAdd(factors, load(b), sums[r]);
    }
    b += kLanes;
  }
  const auto first_lanes = hn::IndicesFromVec(
      kFloats, hn::And(hn::Mul(lane, hn::Set(ints, kStep)), hn::Set(ints, kLanes - 1)));
  FloatTile<kRows, 1> tile;
  tile.start(p.epilogue, 0);
  KEEL_UNROLL for (int r = 0; r < kRows; ++r) {
    if constexpr (kStep == 4) sums[r] += hn::Shuffle1032(sums[r]);
    tile.sums[0][r] += hn::TableLookupLanes(sums[r] + hn::Shuffle2301(sums[r]), first_lanes);
  }
  tile.finish(p.epilogue, row, 0);
  tile.store(static_cast<float*>(p.c) + row * p.c_stride, p.c_stride, p.config.b.n);
}

template <int64_t kStep>
void multiply_block(const Gemm& p, const Block& block) {
  const IndexRange rows = block.rows;
  RowCursor cursor(p.a, rows.begin);
  int64_t row = rows.begin;
  for (; row + kTileRows <= rows.end; row += kTileRows) {
    multiply_tile<kStep, kTileRows>(p, cursor, row);
  }
  for (; row + 3 <= rows.end; row += 3) multiply_tile<kStep, 3>(p, cursor, row);
  for (; row < rows.end; ++row) multiply_tile<kStep, 1>(p, cursor, row);
}

template <int64_t kStep>
bool fits(const RhsFormat& b) {
  return b.n * kStep <= kLanes;
}

template <int64_t kStep>
bool gains(const RhsFormat& b) {
  constexpr int64_t kShortestK = 8;  // Adding up the lanes must not take what was saved.
  const int64_t length = b.k / b.segments;
  // Dot products fill the vector with a single column, and take longer only to add it up.
  const bool is_long = b.n == 1 ? b.k >= 2 * kLanes : b.k > 8 * kLanes;
  const bool suits_dot_products = b.n <= 2 && length >= kLanes && is_long;
  return b.k >= kShortestK && 2 * length > kStep && !suits_dot_products;
}

template <int64_t kStep>
constexpr Microkernel microkernel(const char* name) {
  return {.name = name,
          .types = type_set(GemmType::kFloat32),
          .needs = features_of(HWY_TARGET),
          .mr = kTileRows,
          .nr = kLanes,
          .kr = 1,
          .rhs = {name, panel_bytes<kStep>, pack_panel<kStep>},
          .run = multiply_block<kStep>,
          .accepts = fits<kStep>,
          .is_preferred = gains<kStep>};
}

constexpr Microkernel kList[] = {microkernel<4>("x86 float32 quads"),
                                 microkernel<2>("x86 float32 pairs")};
constexpr MicrokernelSpan kMicrokernels = kList;

}  // namespace
}  // namespace keel::core::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#else
namespace keel::core::gemm::HWY_NAMESPACE {
namespace {
constexpr MicrokernelSpan kMicrokernels;
}  // namespace
}  // namespace keel::core::gemm::HWY_NAMESPACE
#endif

#if HWY_ONCE
KEEL_EXPORT_MICROKERNELS(add_x86_float32_narrow, KEEL_IN_EACH_TARGET(kMicrokernels))
#endif
