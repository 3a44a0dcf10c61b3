// A GEMV on AVX2 for each of a few rows, with the 8-bit weights where they are in the file: so few
// rows would not make up for packing them. The sums run along K, and end by adding up lanes.
//
// A packed row holds the magnitudes of its bytes as int8, and then masks that invert the weights
// under the negative ones. Two such products fit the 16 bits of x86's multiplication of bytes.

// Reading Highway for a target is most of the time of compiling this file.
#undef HWY_WANT_AVX3_DL

#include <algorithm>

#include "src/kernels/gemm/highway_microkernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/kernels/gemm/x86/int8_in_place.cc"
#include <hwy/foreach_target.h>

#include "src/kernels/gemm/integer_tile-inl.h"

#if HWY_TARGET == HWY_AVX2
HWY_BEFORE_NAMESPACE();
namespace keel::core::gemm::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<uint64_t> kU64;

struct InPlace : MethodDefaults {
  static constexpr std::optional<int32_t> kLhsOrigin = 128;
  static constexpr bool kHasRowTerms = true;
};

// Each row comes as uint8 in the second half of its place.
void split_signs(const PackedLhs& rows, int64_t length, Encoding filter) {
  const int64_t padded = rows.stride / 2;
  const Bytes middle = hn::Set(kU8, 128);
  const Bytes to_signed = hn::Set(kU8, filter.flip ^ 128);
  for (int64_t r = 0; r < rows.count; ++r) {
    auto* magnitudes = reinterpret_cast<uint8_t*>(rows.data + r * rows.stride);
    uint8_t* masks = magnitudes + padded;
    auto all = hn::Zero(kU64);
    auto negative = hn::Zero(kU64);
    for (int64_t k = 0; k < padded; k += kVectorBytes) {
      const Bytes bytes = load_padded(masks, k, length, middle);
      const Bytes below = hn::SaturatedSub(middle, bytes);
      all = hn::Add(all, hn::SumsOf8(bytes));
      negative = hn::Add(negative, hn::SumsOf8(below));
      hn::StoreU(hn::Or(below, hn::SaturatedSub(bytes, middle)), kU8, magnitudes + k);
      const auto signs = hn::BroadcastSignBit(hn::BitCast(kI8, hn::Xor(bytes, middle)));
      hn::StoreU(hn::Xor(hn::BitCast(kU8, signs), to_signed), kU8, masks + k);
    }
    const auto sum = static_cast<int64_t>(hn::ReduceSum(kU64, all)) - 128 * padded;
    rows.terms[r] =
        static_cast<int32_t>((filter.zero_point - 128) * sum - hn::ReduceSum(kU64, negative));
  }
}

void pack_rows(const Gemm& gemm, IndexRange rows, const PackedLhs& packed) {
  gather_bytes(gemm, rows, packed, gemm.config.padded_k);
  split_signs(packed, gemm.config.b.k, gemm.config.b.encoding);
}

// The sum of the blocks of 16 bytes in a vector.
template <typename Vector>
HWY_INLINE auto sum_blocks(Vector vector) {
  if constexpr (sizeof(vector) == 16) {
    return vector;
  } else {
    const hn::Half<hn::DFromV<Vector>> half;
    return sum_blocks(hn::Add(hn::LowerHalf(half, vector), hn::UpperHalf(half, vector)));
  }
}

// Lane i is the sum of all the lanes of vector i.
template <typename Tag>
HWY_INLINE hn::Vec<Tag> sum_each(Tag tag, const Ints* vectors) {
  if constexpr (hn::MaxLanes(tag) == 4) {
    const auto fold = [](auto lanes, Ints first, Ints second) HWY_ATTR {
      const auto a = hn::BitCast(lanes, first);
      const auto b = hn::BitCast(lanes, second);
      return hn::Add(hn::BitCast(kI32, hn::InterleaveLower(lanes, a, b)),
                     hn::BitCast(kI32, hn::InterleaveUpper(lanes, a, b)));
    };
    return sum_blocks(fold(hn::ScalableTag<int64_t>(), fold(kI32, vectors[0], vectors[1]),
                           fold(kI32, vectors[2], vectors[3])));
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, sum_each(half, vectors + hn::MaxLanes(half)), sum_each(half, vectors));
  }
}

// The products of a row with kTogether columns that lie `stride` apart, spread over the lanes.
template <int kTogether>
HWY_INLINE void dot_columns(const uint8_t* row, int64_t length, const uint8_t* weights,
                            int64_t stride, Ints* sums) {
  const uint8_t* ahead = weights + std::max<int64_t>(kTogether * stride, 2048);
  HWY_UNROLL(16)
  for (int c = 0; c < kTogether; ++c) sums[c] = hn::Zero(kI32);
  const uint8_t* end = row + length;
  HWY_UNROLL(1)
  do {
    const Bytes magnitudes = hn::LoadU(kU8, row);
    const Bytes mask = hn::LoadU(kU8, row + length);
    HWY_UNROLL(16)
    for (int c = 0; c < kTogether; ++c) {
      if (c * kVectorBytes % 64 == 0) __builtin_prefetch(ahead + c * kVectorBytes);
      const auto inverted = hn::BitCast(kI8, hn::Xor(hn::LoadU(kU8, weights + c * stride), mask));
      const Shorts pairs = hn::SatWidenMulPairwiseAdd(kI16, magnitudes, inverted);
      sums[c] = add_pairs(sums[c], pairs, hn::Set(kI16, 1));
    }
    row += kVectorBytes;
    weights += kVectorBytes;
    ahead += kTogether * kVectorBytes;
  } while (row != end);
}

// Writes the sums of `count` columns, in whole vectors. Only with kTogether of 1 may the last of
// those be incomplete.
template <int kTogether>
HWY_NOINLINE void sum_columns(const uint8_t* row, int64_t length, const uint8_t* weights,
                              int64_t stride, int64_t count, int32_t* out) {
  for (int64_t column = 0; column < count; column += kLanes) {
    Ints sums[kLanes];
    HWY_UNROLL(16)
    for (int c = 0; c < kLanes; c += kTogether, weights += kTogether * stride) {
      if (kTogether == 1 && column + c >= count) {
        sums[c] = hn::Zero(kI32);
      } else {
        dot_columns<kTogether>(row, length, weights, stride, sums + c);
      }
    }
    hn::StoreU(sum_each(kI32, sums), kI32, out + column);
  }
}

// Writes the sums of one row with `count` columns from `first` on, in whole vectors.
HWY_INLINE void sum_row(const std::byte* data, const Columns& columns, int64_t first, int64_t count,
                        int32_t* out) {
  // Memory is fastest when it is read almost in order, and short loops when there are few of them.
  const auto sum_whole = columns.k >= 512 ? sum_columns<2> : sum_columns<kLanes>;
  const auto* row = reinterpret_cast<const uint8_t*>(data);
  const int64_t stride = columns.column_bytes;
  const auto* weights = reinterpret_cast<const uint8_t*>(columns.panels) + first * stride;
  const int64_t whole = count - count % kLanes;
  sum_whole(row, columns.k, weights, stride, whole, out);
  if (whole == count) return;
  sum_columns<1>(row, columns.k, weights + whole * stride, stride, count - whole, out + whole);
}

HWY_NOINLINE void multiply_rows(const PackedLhs& HWY_RESTRICT rows,
                                const Columns& HWY_RESTRICT columns,
                                const Sink& HWY_RESTRICT sink) {
  const Narrower narrow(sink.range);
  // The rows after the first find the columns of a part in the cache.
  constexpr int64_t kPart = 128;
  int32_t sums[kPart];
  for (int64_t first = 0; first < columns.count; first += kPart) {
    const int64_t count = std::min(kPart, columns.count - first);
    for (int64_t row = 0; row < rows.count; ++row) {
      sum_row(rows.data + row * rows.stride, columns, first, count, sums);
      int64_t i = 0;
      for (; i + 4 * kLanes <= count; i += 4 * kLanes) {
        IntegerTile<InPlace, 1, 4>(rows, row, columns, first + i).finish(sums + i, sink, narrow);
      }
      for (; i < count; i += kLanes) {
        IntegerTile<InPlace, 1, 1>(rows, row, columns, first + i).finish(sums + i, sink, narrow);
      }
    }
  }
}

void run(const Gemm& gemm, const Block& block) {
  multiply_rows(block.a, columns_of(gemm, block, gemm.config.b.stride), sink_of(gemm, block));
}

// The terms are the products with a row of ones.
void find_terms(const PanelSource& source, std::byte* /*panel*/, int32_t* terms) {
  const Config& config = source.config;
  std::fill_n(source.scratch, 2 * config.padded_k, std::byte{129});
  int32_t row_term = 0;
  const PackedLhs row{source.scratch, 2 * config.padded_k, 1, &row_term};
  split_signs(row, config.b.k, config.b.encoding);
  multiply_rows(row,
                {.panels = static_cast<const std::byte*>(source.data) + source.first,
                 .column_bytes = config.b.stride,
                 .count = source.columns,
                 .k = config.padded_k,
                 .initial = terms},
                {.kind = Sink::Kind::kSums, .data = terms});
}

bool has_bytes(const RhsFormat& b) { return !kPackedTypes.contains(b.element); }

constexpr Microkernel kList[] = {{.name = "x86 int8 GEMV in place",
                                  .types = type_set(GemmType::kInt8, GemmType::kDynamicInt8),
                                  .needs = features_of(HWY_TARGET),
                                  .mr = kTileRows,
                                  .nr = kPanelColumns,
                                  .kr = kVectorBytes,
                                  .lhs = {padded_row_bytes<2>, pack_rows},
                                  .rhs = {.name = "column sums",
                                          .pack = find_terms,
                                          .in_place = RhsLayout::InPlace::kTransposed},
                                  .run = run,
                                  .accepts = has_bytes,
                                  .max_preferred_m = 3,
                                  .lhs_origin = InPlace::kLhsOrigin}};
constexpr MicrokernelSpan kMicrokernels = kList;

}  // namespace
}  // namespace keel::core::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
KEEL_EXPORT_MICROKERNELS(add_x86_int8_in_place, HWY_CHOOSE_AVX2(kMicrokernels))
#endif
