#include "src/kernels/vector/slab_functions.h"

#include <bit>
#include <limits>
#include <type_traits>

#include "src/kernels/common/arm/byte_reductions.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/kernels/vector/slab_functions.cc"
#include "hwy/foreach_target.h"
// Only after foreach_target.h:
#include "src/jit/formulas-inl.h"
#include "src/kernels/common/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace keel::core::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<float> kFloats;
constexpr hn::ScalableTag<int32_t> kInts;
constexpr int32_t kHighest = std::numeric_limits<int32_t>::max();

using Floats = hn::Vec<decltype(kFloats)>;
using Ints = hn::Vec<decltype(kInts)>;

// Floats stay floats, and integers become int32. It reads a whole vector, even at the end.
template <typename T>
HWY_INLINE auto load_wide(const T* from) {
  const auto stored = hn::LoadU(hn::Rebind<T, hn::ScalableTag<float>>(), from);
  if constexpr (std::is_integral_v<T>) {
    return widen_lanes(kInts, stored);
  } else {
    return stored;
  }
}

// A way to reduce: what a term is in a vector, how two combine, and what the result means.
template <typename T>
struct Sum {
  using Stored = T;
  using D = hn::ScalableTag<std::conditional_t<std::is_integral_v<T>, int32_t, float>>;
  using V = hn::Vec<D>;

  static HWY_INLINE V identity() { return hn::Zero(D()); }
  static HWY_INLINE V load(const T* from) { return load_wide(from); }
  static HWY_INLINE V combine(V a, V b) { return hn::Add(a, b); }
  static HWY_INLINE V across(V v) { return hn::SumOfLanes(D(), v); }
  static HWY_INLINE Floats result(V v) {
    if constexpr (std::is_integral_v<T>) {
      return hn::ConvertTo(kFloats, v);
    } else {
      return v;
    }
  }
};

// Terms become integer keys, the greatest for the term that is sought and greater yet for NaN.
// One fast instruction then combines two, and all of IEEE's rules hold. For a search, the two zeros
// tie and so do all NaNs.
template <typename T, bool kLargest, bool kIsSearch = false>
struct Extreme {
  using Stored = T;
  using D = hn::ScalableTag<int32_t>;
  using V = Ints;
  static constexpr bool kSeeksLargest = kLargest;
  // They have the lowest keys, so subtracting their number wraps them round to the highest.
  static constexpr int32_t kNaNsOfOneSign = (1 << 23) - 1;

  static HWY_INLINE V identity() { return hn::Set(kInts, -kHighest - 1); }
  static HWY_INLINE V load(const T* from) {
    if constexpr (std::is_integral_v<T>) {
      return orient(load_wide(from));
    } else if constexpr (!kIsSearch) {
      const Ints key = orient(order_bits(hn::BitCast(kInts, load_wide(from))));
      return hn::Sub(key, hn::Set(kInts, kNaNsOfOneSign));
    } else {
      const Floats x = hn::Add(load_wide(from), hn::Zero(kFloats));
      return hn::IfThenElse(hn::RebindMask(kInts, hn::IsNaN(x)), hn::Set(kInts, kHighest),
                            orient(order_bits(hn::BitCast(kInts, x))));
    }
  }
  static HWY_INLINE V combine(V a, V b) { return hn::Max(a, b); }
  static HWY_INLINE V across(V v) { return hn::MaxOfLanes(kInts, v); }
  static HWY_INLINE Floats result(V v) {
    if constexpr (std::is_integral_v<T>) {
      return hn::ConvertTo(kFloats, orient(v));
    } else {
      return hn::BitCast(kFloats, order_bits(orient(hn::Add(v, hn::Set(kInts, kNaNsOfOneSign)))));
    }
  }

  // Each of these undoes itself.
  static HWY_INLINE V orient(V v) { return kLargest ? v : hn::Not(v); }
  static HWY_INLINE V order_bits(V v) {
    return hn::Xor(v, hn::And(hn::BroadcastSignBit(v), hn::Set(kInts, kHighest)));
  }
};

// Half the instructions of Extreme, but either zero may win over the other.
struct FloatMaximum {
  using Stored = float;
  using D = hn::ScalableTag<float>;
  using V = Floats;

  static HWY_INLINE V identity() { return hn::Neg(hn::Inf(kFloats)); }
  static HWY_INLINE V load(const float* from) { return hn::LoadU(kFloats, from); }
  static HWY_INLINE V combine(V a, V b) {
    // x86's maximum is its second operand if either is NaN, and Arm's is NaN.
    const V larger = HWY_ARCH_X86 ? hn::Max(b, a) : formulas::apply(Operation::kAtLeast, a, b);
    return HWY_ARCH_ARM_A64 ? larger : hn::IfThenElse(hn::IsNaN(b), b, larger);
  }
  static HWY_INLINE V across(V v) {
    return hn::AllFalse(kFloats, hn::IsNaN(v)) ? hn::MaxOfLanes(kFloats, v) : hn::NaN(kFloats);
  }
  static HWY_INLINE Floats result(V v) { return v; }
};

// Bytes are reduced in narrow lanes, of which a vector has more.
template <typename T>
struct ByteSum {
  using Stored = T;
  using D = hn::ScalableTag<hwy::MakeWide<T>>;
  using V = hn::Vec<D>;

  static HWY_INLINE V identity() { return hn::Zero(D()); }
  static HWY_INLINE V load(const T* from) {
    return hn::PromoteTo(D(), hn::LoadU(hn::Rebind<T, D>(), from));
  }
  static HWY_INLINE V combine(V a, V b) { return hn::Add(a, b); }

  // Along a row, one instruction sums each eight unsigned bytes.
  static HWY_INLINE float of_row(const T* row, int64_t terms) {
    constexpr int kFlip = std::is_signed_v<T> ? 128 : 0;
    const hn::ScalableTag<uint8_t> d;
    const hn::ScalableTag<uint64_t> wide;
    auto sums = hn::Zero(wide);
    for_each_lanes(d, terms, [&](int64_t i, int64_t n) KEEL_LANES_BODY {
      const auto stored = hn::LoadU(d, reinterpret_cast<const uint8_t*>(row) + i);
      const auto bytes = hn::IfThenElseZero(hn::FirstN(d, n), hn::Xor(stored, hn::Set(d, kFlip)));
      sums = hn::Add(sums, hn::SumsOf8(bytes));
    });
    return static_cast<float>(static_cast<int64_t>(hn::ReduceSum(wide, sums)) - kFlip * terms);
  }
};

template <typename T, bool kLargest>
struct ByteExtreme {
  using Stored = T;
  using D = hn::CappedTag<T, 32>;
  using V = hn::Vec<D>;

  static HWY_INLINE V identity() {
    return hn::Set(D(), kLargest ? std::numeric_limits<T>::min() : std::numeric_limits<T>::max());
  }
  static HWY_INLINE V load(const T* from) { return hn::LoadU(D(), from); }
  static HWY_INLINE V combine(V a, V b) { return kLargest ? hn::Max(a, b) : hn::Min(a, b); }
  static HWY_INLINE float total(V v) {
    return kLargest ? hn::ReduceMax(D(), v) : hn::ReduceMin(D(), v);
  }
};

template <class Way>
constexpr bool kHasNarrowLanes = sizeof(hn::TFromD<typename Way::D>) < sizeof(float);

// Combines `count` vectors that lie `stride` apart, in four chains to hide the latency.
template <class Way>
HWY_INLINE typename Way::V fold_vectors(const typename Way::Stored* from, int64_t count,
                                        int64_t stride) {
  auto a = Way::identity();
  if (count >= 4) {
    auto b = a;
    auto c = a;
    auto d = a;
    for (; count >= 4; count -= 4, from += 4 * stride) {
      a = Way::combine(a, Way::load(from));
      b = Way::combine(b, Way::load(from + stride));
      c = Way::combine(c, Way::load(from + 2 * stride));
      d = Way::combine(d, Way::load(from + 3 * stride));
    }
    a = Way::combine(Way::combine(a, b), Way::combine(c, d));
  }
  for (; count > 0; --count, from += stride) a = Way::combine(a, Way::load(from));
  return a;
}

// The lanes are still to be combined.
template <class Way>
HWY_INLINE typename Way::V fold_row(const typename Way::Stored* row, int64_t terms) {
  const int64_t lanes = lanes_of(typename Way::D());
  auto total = fold_vectors<Way>(row, terms / lanes, lanes);
  if (const int64_t rest = terms % lanes; rest != 0) {
    total = Way::combine(total, hn::IfThenElse(hn::FirstN(typename Way::D(), rest),
                                               Way::load(row + terms - rest), Way::identity()));
  }
  return total;
}

// Rows of a few terms get a lane each.
template <class Way, int kTerms>
void fold_short_rows(const typename Way::Stored* data, int64_t rows, float* results) {
  const typename Way::D d;
  const int64_t lanes = lanes_of(d);
  for (int64_t r = 0; r < rows; r += lanes) {
    HWY_ALIGN hn::TFromD<decltype(d)> terms[kTerms * hn::MaxLanes(d)];
    for (int i = 0; i < kTerms; ++i) {
      const int64_t first = r * kTerms + i * lanes;
      hn::Store(first < rows * kTerms ? Way::load(data + first) : Way::identity(), d,
                terms + i * lanes);
    }
    typename Way::V v[kTerms];
    if constexpr (kTerms == 2) hn::LoadInterleaved2(d, terms, v[0], v[1]);
    if constexpr (kTerms == 3) hn::LoadInterleaved3(d, terms, v[0], v[1], v[2]);
    if constexpr (kTerms == 4) hn::LoadInterleaved4(d, terms, v[0], v[1], v[2], v[3]);
    for (int i = 1; i < kTerms; ++i) v[0] = Way::combine(v[0], v[i]);
    hn::StoreU(Way::result(v[0]), kFloats, results + r);
  }
}

template <class Way>
HWY_INLINE void fold_rows(const SlabPart& part, float* results) {
  const auto* data = static_cast<const typename Way::Stored*>(part.data);
  for (int64_t r = 0; r < part.results; ++r) {
    const auto* row = data + r * part.spacing;
    if constexpr (std::is_same_v<Way, ByteSum<typename Way::Stored>>) {
      results[r] = Way::of_row(row, part.terms);
    } else if constexpr (kHasNarrowLanes<Way>) {
      results[r] = Way::total(fold_row<Way>(row, part.terms));
    } else {
      results[r] = hn::GetLane(Way::result(Way::across(fold_row<Way>(row, part.terms))));
    }
  }
}

template <class Way>
HWY_INLINE void fold_columns(const SlabPart& part, float* results) {
  const typename Way::D d;
  const auto* data = static_cast<const typename Way::Stored*>(part.data);
#if HWY_ARCH_ARM_A64
  if constexpr (std::is_same_v<Way, ByteSum<typename Way::Stored>>) {
    if (part.terms <= arm::kMostByteTerms) {
      return arm::sum_byte_columns(data, part.terms, part.width, part.results, results);
    }
  }
#endif
  for (int64_t r = 0; r < part.results; r += lanes_of(d)) {
    const auto columns = fold_vectors<Way>(data + r, part.terms, part.width);
    if constexpr (kHasNarrowLanes<Way>) {
      HWY_ALIGN hn::TFromD<decltype(d)> narrow[hn::MaxLanes(d)];
      hn::Store(columns, d, narrow);
      for (int64_t i = 0; i < lanes_of(d); i += lanes_of(kInts)) {
        hn::StoreU(hn::ConvertTo(kFloats, load_wide(narrow + i)), kFloats, results + r + i);
      }
    } else {
      hn::StoreU(Way::result(columns), kFloats, results + r);
    }
  }
}

// `Way` has lanes of 32 bits, and `Fastest` may have narrower ones.
template <class Way, class Fastest = Way>
void fold(const SlabPart& part, float* results) {
  if (part.width != 1) return fold_columns<Fastest>(part, results);
  const auto* data = static_cast<const typename Way::Stored*>(part.data);
  switch (part.spacing == part.terms ? part.terms : 0) {
    case 2: return fold_short_rows<Way, 2>(data, part.results, results);
    case 3: return fold_short_rows<Way, 3>(data, part.results, results);
    case 4: return fold_short_rows<Way, 4>(data, part.results, results);
    default: return fold_rows<Fastest>(part, results);
  }
}

void fold_float_maxima(const SlabPart& part, float* results) {
  fold<Extreme<float, true>, FloatMaximum>(part, results);
  bool has_negative_zero = false;
  for (int64_t r = 0; r < part.results; ++r) {
    has_negative_zero |= std::bit_cast<uint32_t>(results[r]) == std::bit_cast<uint32_t>(-0.0F);
  }
  if (has_negative_zero) fold<Extreme<float, true>>(part, results);
}

template <class Way>
HWY_INLINE int32_t search_row(const typename Way::Stored* row, int64_t terms) {
  const Ints best = Way::across(fold_row<Way>(row, terms));
  for (int64_t t = 0; t < terms; t += lanes_of(kInts)) {
    const intptr_t lane = hn::FindFirstTrue(kInts, hn::Eq(Way::load(row + t), best));
    if (lane >= 0) return static_cast<int32_t>(t + lane);
  }
  return 0;
}

template <class Way>
void search(const SlabPart& part, int32_t* terms) {
  const auto* data = static_cast<const typename Way::Stored*>(part.data);
#if HWY_ARCH_ARM_A64
  if constexpr (sizeof(*data) == 1) {
    if (part.width == 1 && part.terms <= arm::kMostByteTerms) {
      return arm::search_byte_rows<Way::kSeeksLargest>(data, part.terms, part.spacing, part.results,
                                                       terms);
    }
  }
#endif
  if (part.width == 1) {
    for (int64_t r = 0; r < part.results; ++r)
      terms[r] = search_row<Way>(data + r * part.spacing, part.terms);
    return;
  }
  for (int64_t r = 0; r < part.results; r += lanes_of(kInts)) {
    Ints best = Way::load(data + r);
    Ints where = hn::Zero(kInts);
    for (int32_t t = 1; t < part.terms; ++t) {
      const Ints key = Way::load(data + t * part.width + r);
      where = hn::IfThenElse(hn::Gt(key, best), hn::Set(kInts, t), where);
      best = hn::Max(key, best);
    }
    hn::StoreU(where, kInts, terms + r);
  }
}

template <typename T>
SlabFold fold_of(Op op) {
  if constexpr (sizeof(T) == 1) {
    if (op == Op::REDUCE_MAX) return fold<Extreme<T, true>, ByteExtreme<T, true>>;
    if (op == Op::REDUCE_MIN) return fold<Extreme<T, false>, ByteExtreme<T, false>>;
    return fold<Sum<T>, ByteSum<T>>;
  } else {
    if (op == Op::REDUCE_MAX) return fold<Extreme<T, true>>;
    return op == Op::REDUCE_MIN ? fold<Extreme<T, false>> : fold<Sum<T>>;
  }
}

template <typename T>
SlabSearch search_of(Op op) {
  return op == Op::ARG_MAX ? search<Extreme<T, true, true>> : search<Extreme<T, false, true>>;
}

SlabFold find_fold(Op op, DType type) {
  switch (type) {
    case DType::kFloat32: return op == Op::REDUCE_MAX ? fold_float_maxima : fold_of<float>(op);
    case DType::kInt8: return fold_of<int8_t>(op);
    case DType::kUint8: return fold_of<uint8_t>(op);
    case DType::kInt16: return fold_of<int16_t>(op);
    default: return nullptr;
  }
}

SlabSearch find_search(Op op, DType type) {
  switch (type) {
    case DType::kFloat32: return search_of<float>(op);
    case DType::kInt8: return search_of<int8_t>(op);
    case DType::kUint8: return search_of<uint8_t>(op);
    case DType::kInt32: return search_of<int32_t>(op);
    default: return nullptr;
  }
}

}  // namespace
}  // namespace keel::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::core {

HWY_EXPORT(find_fold);
HWY_EXPORT(find_search);

SlabFold find_slab_fold(Op op, DType type) { return HWY_DYNAMIC_DISPATCH(find_fold)(op, type); }

SlabSearch find_slab_search(Op op, DType type) {
  return HWY_DYNAMIC_DISPATCH(find_search)(op, type);
}

}  // namespace keel::core
#endif
