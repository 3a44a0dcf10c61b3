#include "src/kernels/movement/vector_copies.h"

#include <algorithm>
#include <cstring>

#include "src/kernels/common/arm/byte_lookup.h"
#include "src/kernels/common/chunk_copy.h"
#include "src/kernels/movement/joined_slices.h"
#include "src/kernels/movement/operator_copies.h"
#include "src/kernels/movement/requantizing_join.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/kernels/movement/vector_copies.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace keel::core::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// A row that does not end with a whole vector gets a last one that overlaps the one before: writing
// an element twice does no harm. Memory bounds these loops, so vectors have 32 bytes at most.
template <typename T>
using Wide = hn::CappedTag<T, 32 / sizeof(T)>;

// A chunk may be several elements, and so less aligned than the lanes that stand for it.
template <typename D>
HWY_INLINE hn::Vec<D> load(D d, const std::byte* source) {
  return hn::BitCast(
      d, hn::LoadU(hn::Repartition<uint8_t, D>(), reinterpret_cast<const uint8_t*>(source)));
}

template <typename D>
HWY_INLINE void store(hn::Vec<D> vector, D /*d*/, std::byte* target) {
  const hn::Repartition<uint8_t, D> bytes;
  hn::StoreU(hn::BitCast(bytes, vector), bytes, reinterpret_cast<uint8_t*>(target));
}

template <typename Chunk>
HWY_NOINLINE void copy_chunks(const CopyPlane& plane, const std::byte* source, std::byte* target) {
  const auto [rows, columns, chunk, element] = plane;
  for (int64_t row = 0; row < rows.size; ++row) {
    const std::byte* from = source + row * rows.from;
    std::byte* to = target + row * rows.to;
    HWY_UNROLL(2)
    for (int64_t column = 0; column < columns.size; ++column) {
      Chunk::copy(to + column * columns.to, from + column * columns.from, chunk);
    }
  }
}

// A transposition of long chunks reads only a few distant places at a time.
template <typename Chunk>
void transpose_chunks(const CopyPlane& plane, const std::byte* source, std::byte* target) {
  constexpr int64_t kColumns =
      HWY_MAX_BYTES >= 64 ? 64 : 8;  // As measured with and without AVX-512.
  CopyPlane some = plane;
  for (int64_t first = 0; first < plane.columns.size; first += kColumns) {
    some.columns.size = std::min(kColumns, plane.columns.size - first);
    copy_chunks<Chunk>(some, source + first * plane.columns.from, target + first * plane.chunk);
  }
}

template <typename T>
void copy_singly(const CopyPlane& plane, const std::byte* source, std::byte* target) {
  copy_chunks<ExactChunk<sizeof(T)>>(plane, source, target);
}

template <typename D>
void fill_rows(const CopyPlane& plane, const std::byte* source, std::byte* target) {
  using T = hn::TFromD<D>;
  const D d;
  constexpr int64_t kWidth = D().MaxBytes();
  const auto [rows, columns, chunk, element] = plane;
  const int64_t last = columns.size * chunk - kWidth;
  if (last < 0) {
    if constexpr (kWidth > 8) return fill_rows<hn::Half<D>>(plane, source, target);
    return copy_singly<T>(plane, source, target);
  }
  for (int64_t row = 0; row < rows.size; ++row) {
    T element;
    std::memcpy(&element, source + row * rows.from, sizeof(T));
    const auto vector = hn::Set(d, element);
    std::byte* to = target + row * rows.to;
    for (int64_t done = 0; done < last; done += kWidth) store(vector, d, to + done);
    store(vector, d, to + last);
  }
}

template <typename T>
void reverse_rows(const CopyPlane& plane, const std::byte* source, std::byte* target) {
  const Wide<T> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  const auto [rows, columns, chunk, element] = plane;
  if (columns.size < kLanes) return copy_singly<T>(plane, source, target);
  for (int64_t row = 0; row < rows.size; ++row) {
    for (int64_t next = 0; next < columns.size; next += kLanes) {
      const int64_t column = std::min(next, columns.size - kLanes);
      const auto vector = load(d, source + row * rows.from - (column + kLanes - 1) * chunk);
      store(hn::Reverse(d, vector), d, target + row * rows.to + column * chunk);
    }
  }
}

// Transposes one square of 16-byte rows in each 16-byte block of the vectors. Each round zips the
// first half of the vectors with the second, which rotates the bits of every element's position.
template <typename D>
HWY_INLINE void transpose_tile(D d, const std::byte* source, int64_t from, std::byte* target,
                               int64_t to) {
  constexpr int kSide = 16 / sizeof(hn::TFromD<D>);
  hn::Vec<D> vectors[kSide];
  for (int i = 0; i < kSide; ++i) {
    if constexpr (D().MaxBytes() == 16) {
      vectors[i] = load(d, source + i * from);
    } else {
      const hn::Half<D> half;
      vectors[i] =
          hn::Combine(d, load(half, source + (kSide + i) * from), load(half, source + i * from));
    }
  }
  HWY_UNROLL(4)
  for (int round = 1; round < kSide; round *= 2) {
    hn::Vec<D> zipped[kSide];
    for (int i = 0; i < kSide / 2; ++i) {
      zipped[2 * i] = hn::InterleaveLower(d, vectors[i], vectors[i + kSide / 2]);
      zipped[2 * i + 1] = hn::InterleaveUpper(d, vectors[i], vectors[i + kSide / 2]);
    }
    for (int i = 0; i < kSide; ++i) vectors[i] = zipped[i];
  }
  for (int i = 0; i < kSide; ++i) store(vectors[i], d, target + i * to);
}

// Works in squares of whole cache lines, so that no line is needed again after it was evicted.
template <typename D>
void transpose(const CopyPlane& plane, const std::byte* source, std::byte* target) {
  using T = hn::TFromD<D>;
  constexpr int64_t kChunk = sizeof(T);
  constexpr int64_t kTileRows = 16 / kChunk;
  constexpr int64_t kTileColumns = hn::MaxLanes(D());
  constexpr int64_t kSquare = 64 / kChunk;
  const auto [rows, columns, chunk, element] = plane;
  if (rows.size < kTileRows || columns.size < kTileColumns) {
    if constexpr (kTileColumns > kTileRows) return transpose<hn::Half<D>>(plane, source, target);
    return copy_singly<T>(plane, source, target);
  }
  for (int64_t top = 0; top < rows.size; top += kSquare) {
    const int64_t bottom = std::min(top + kSquare, rows.size);
    for (int64_t left = 0; left < columns.size; left += kSquare) {
      const int64_t right = std::min(left + kSquare, columns.size);
      for (int64_t y = top; y < bottom; y += kTileRows) {
        const int64_t row = std::min(y, rows.size - kTileRows);
        HWY_UNROLL(1)
        for (int64_t x = left; x < right; x += kTileColumns) {
          const int64_t column = std::min(x, columns.size - kTileColumns);
          transpose_tile(D(), source + row * kChunk + column * columns.from, columns.from,
                         target + row * rows.to + column * kChunk, rows.to);
        }
      }
    }
  }
}

// Columns are kWays chunks apart in the source. Rows that lie in between come from the same loads,
// which reach past the last column by less than the padding of an input.
template <typename T, int64_t kWays>
void deinterleave(const CopyPlane& plane, const std::byte* source, std::byte* target) {
  const Wide<T> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  const auto [rows, columns, chunk, element] = plane;
  if (columns.size < kLanes) return copy_singly<T>(plane, source, target);
  const bool takes_all = rows.from == chunk && rows.size == kWays;
  for (int64_t row = 0; row < (takes_all ? 1 : rows.size); ++row) {
    for (int64_t next = 0; next < columns.size; next += kLanes) {
      const int64_t column = std::min(next, columns.size - kLanes);
      const T* from = reinterpret_cast<const T*>(source + row * rows.from) + column * kWays;
      hn::Vec<Wide<T>> v[kWays];
      if constexpr (kWays == 2) hn::LoadInterleaved2(d, from, v[0], v[1]);
      if constexpr (kWays == 3) hn::LoadInterleaved3(d, from, v[0], v[1], v[2]);
      if constexpr (kWays == 4) hn::LoadInterleaved4(d, from, v[0], v[1], v[2], v[3]);
      std::byte* to = target + row * rows.to + column * chunk;
      store(v[0], d, to);
      if (!takes_all) continue;
      for (int64_t i = 1; i < kWays; ++i) store(v[i], d, to + i * rows.to);
    }
  }
}

// A transpose into contiguous rows of kWays chunks.
template <typename T, int64_t kWays>
void interleave(const CopyPlane& plane, const std::byte* source, std::byte* target) {
  const Wide<T> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  const auto [rows, columns, chunk, element] = plane;
  if (rows.size < kLanes || columns.size != kWays) return copy_singly<T>(plane, source, target);
  for (int64_t next = 0; next < rows.size; next += kLanes) {
    const int64_t row = std::min(next, rows.size - kLanes);
    hn::Vec<Wide<T>> v[kWays];
    for (int64_t i = 0; i < kWays; ++i) v[i] = load(d, source + row * chunk + i * columns.from);
    T* to = reinterpret_cast<T*>(target) + row * kWays;
    if constexpr (kWays == 2) hn::StoreInterleaved2(v[0], v[1], d, to);
    if constexpr (kWays == 3) hn::StoreInterleaved3(v[0], v[1], v[2], d, to);
    if constexpr (kWays == 4) hn::StoreInterleaved4(v[0], v[1], v[2], v[3], d, to);
  }
}

// For planes whose columns are side by side in the target, and whose chunks are as long as a T.
template <typename T>
PlaneRoutine choose_shuffle(const CopyPlane& plane) {
  const auto [rows, columns, chunk, element] = plane;
  if (plane.is_fill()) return fill_rows<Wide<T>>;
  if (columns.from == -chunk) return reverse_rows<T>;
  if constexpr (sizeof(T) < 8) {
    // Highway's interleaving takes pointers to whole lanes.
    const bool is_aligned = element == chunk;
    if (is_aligned && plane.is_transpose() && rows.to == columns.size * chunk &&
        rows.size > columns.size) {
      if (columns.size == 2) return interleave<T, 2>;
      if (columns.size == 3) return interleave<T, 3>;
      if (columns.size == 4) return interleave<T, 4>;
    }
    if (is_aligned && columns.from == 2 * chunk) return deinterleave<T, 2>;
    if (is_aligned && columns.from == 3 * chunk) return deinterleave<T, 3>;
    if (is_aligned && columns.from == 4 * chunk) return deinterleave<T, 4>;
  }
  return plane.is_transpose() ? transpose<Wide<T>> : copy_singly<T>;
}

template <typename T>
void rescale(const Rescaling& how, const std::byte* source, std::byte* target, int64_t count) {
  const hn::ScalableTag<float> df;
  const hn::RebindToSigned<decltype(df)> di;
  const hn::Rebind<T, decltype(df)> dt;
  const auto lanes = static_cast<int64_t>(hn::Lanes(df));
  const auto zero_point = hn::Set(di, how.zero_point);
  const auto new_zero_point = hn::Set(di, how.requantize.zero_point);
  const auto ratio = hn::Set(df, how.ratio);
  const auto bound = hn::Set(df, 0x1p24F);  // Far outside every type, and safe to add to.
  for (int64_t i = 0; i < count; i += lanes) {
    const auto stored = hn::PromoteTo(di, hn::LoadU(dt, reinterpret_cast<const T*>(source) + i));
    const auto steps = hn::Mul(hn::ConvertTo(df, hn::Sub(stored, zero_point)), ratio);
    const auto rounded = hn::NearestInt(
        hn::IfThenZeroElse(hn::IsNaN(steps), hn::Clamp(steps, hn::Neg(bound), bound)));
    hn::StoreN(hn::DemoteTo(dt, hn::Add(rounded, new_zero_point)), dt,
               reinterpret_cast<T*>(target) + i, count - i);
  }
}

PlaneRoutine choose_routine(const CopyPlane& plane) {
  if (plane.columns.to == plane.chunk) {
    if (plane.chunk == 1) return choose_shuffle<uint8_t>(plane);
    if (plane.chunk == 2) return choose_shuffle<uint16_t>(plane);
    if (plane.chunk == 4) return choose_shuffle<uint32_t>(plane);
    if (plane.chunk == 8) return choose_shuffle<uint64_t>(plane);
  }
  if (plane.is_transpose() && plane.chunk > 64 && plane.chunk <= 512) {
    return transpose_chunks<MediumChunk>;
  }
  return visit_chunk(plane.chunk, []<typename Chunk>() { return &copy_chunks<Chunk>; });
}

}  // namespace

Kernel vector_movement(const KernelRequest& node) {
  if (node.op() == Op::FUSED) {
    const auto* joined = find_fused<JoinedSlices>(node.node());
    return joined != nullptr ? copy_kernel(node, {.copies = joined->copies}, choose_routine)
                             : Kernel{};
  }
  const DType type = node.output().type;
  if (kPackedTypes.contains(type)) return {};
  if (!join_requantizes(node)) return copy_kernel(node, list_copies(node), choose_routine);
#if HWY_ARCH_ARM_A64
  constexpr ByteLookup kLookUp = arm::look_up_bytes;
#else
  constexpr ByteLookup kLookUp = nullptr;  // Wide vectors compute as fast.
#endif
  return requantizing_join(node,
                           type == DType::kInt8    ? rescale<int8_t>
                           : type == DType::kUint8 ? rescale<uint8_t>
                                                   : rescale<int16_t>,
                           kLookUp);
}

}  // namespace keel::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::core {

HWY_EXPORT(vector_movement);

namespace {

Kernel movement(const KernelRequest& node) { return HWY_DYNAMIC_DISPATCH(vector_movement)(node); }

}  // namespace

void add_simd_movement_kernels(KernelRegistry& registry) {
  registry.add_simd(kCopyingOps, movement);
  registry.add_tuned({Op::FUSED}, movement, {});
  registry.add_tuned(
      {Op::CONCATENATION, Op::PAD, Op::DEPTH_TO_SPACE, Op::SPACE_TO_DEPTH, Op::TRANSPOSE}, movement,
      "narrow-copies");
}

}  // namespace keel::core
#endif
