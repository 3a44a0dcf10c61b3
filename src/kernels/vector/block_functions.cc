#include "src/kernels/vector/block_functions.h"

#include <cmath>
#include <type_traits>

#include "src/kernels/common/arm/byte_lookup.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/kernels/vector/block_functions.cc"
#include "hwy/foreach_target.h"
// Only after foreach_target.h:
#include "hwy/contrib/math/math-inl.h"
#include "src/kernels/common/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace keel::core::HWY_NAMESPACE {
namespace {

template <typename T>
const T* input(const ElementBlock& block, size_t index) {
  return static_cast<const T*>(block.inputs[index]);
}

// As ieee_max and ieee_min. Of two zeros, the bits that they share make the greater.
template <bool kLargest, class V>
HWY_INLINE V extreme(V a, V b) {
  const V plain = kLargest ? hn::Max(a, b) : hn::Min(a, b);
  if constexpr (hwy::IsFloat<hn::TFromV<V>>()) {
    const V ordered = hn::IfThenElse(hn::Eq(a, b), kLargest ? hn::And(a, b) : hn::Or(a, b), plain);
    return hn::IfThenElse(hn::Or(hn::IsNaN(a), hn::IsNaN(b)), hn::Add(a, b), ordered);
  } else {
    return plain;
  }
}

// Highway's Log covers the positive finite numbers. For the rest, the square root is the answer
// too (NaN or infinity), except at zero.
template <class D>
HWY_INLINE hn::Vec<D> logarithm(D d, hn::Vec<D> x) {
  const auto ordinary = hn::And(hn::Gt(x, hn::Zero(d)), hn::IsFinite(x));
  const auto special = hn::IfThenElse(hn::Eq(x, hn::Zero(d)), hn::Neg(hn::Inf(d)), hn::Sqrt(x));
  return hn::IfThenElse(ordinary, hn::Log(d, hn::IfThenElse(ordinary, x, hn::Set(d, 1))), special);
}

// Gives a vector, or a mask for an operator whose result is bool. A unary one ignores `b`.
template <Op kOp, class D>
HWY_INLINE auto apply(D d, hn::Vec<D> a, hn::Vec<D> b) {
  if constexpr (kOp == Op::ADD) return hn::Add(a, b);
  if constexpr (kOp == Op::SUB) return hn::Sub(a, b);
  if constexpr (kOp == Op::MUL) return hn::Mul(a, b);
  if constexpr (kOp == Op::MAXIMUM) return extreme<true>(a, b);
  if constexpr (kOp == Op::MINIMUM) return extreme<false>(a, b);
  if constexpr (kOp == Op::SQRT) return hn::Sqrt(a);
  if constexpr (kOp == Op::RSQRT) return hn::Div(hn::Set(d, 1), hn::Sqrt(a));
  if constexpr (kOp == Op::LOG) return logarithm(d, a);
  if constexpr (kOp == Op::EQUAL) return hn::Eq(a, b);
  if constexpr (kOp == Op::NOT_EQUAL) return hn::Not(hn::Eq(a, b));
  if constexpr (kOp == Op::GREATER) return hn::Gt(a, b);
  if constexpr (kOp == Op::GREATER_EQUAL) return hn::Ge(a, b);
  if constexpr (kOp == Op::LESS) return hn::Lt(a, b);
  if constexpr (kOp == Op::LESS_EQUAL) return hn::Le(a, b);
  if constexpr (kOp == Op::LOGICAL_AND) return hn::Ne(hn::Min(a, b), hn::Zero(d));
  if constexpr (kOp == Op::LOGICAL_OR) return hn::Ne(hn::Or(a, b), hn::Zero(d));
  if constexpr (kOp == Op::LOGICAL_NOT) return hn::Eq(a, hn::Zero(d));
}

template <typename T, Op kOp>
void map(const ElementBlock& block) {
  constexpr bool kUnary =
      kOp == Op::SQRT || kOp == Op::RSQRT || kOp == Op::LOG || kOp == Op::LOGICAL_NOT;
  const hn::ScalableTag<T> d;
  const T* a = input<T>(block, 0);
  const T* b = input<T>(block, kUnary ? 0 : 1);
  void* output = block.output;
  for_each_lanes(d, block.count, [&](int64_t i, int64_t n) KEEL_LANES_BODY {
    auto result = apply<kOp>(d, load_first(d, a + i, n), load_first(d, b + i, n));
    if constexpr (std::is_same_v<decltype(result), hn::Vec<decltype(d)>>) {
      store_first(result, d, static_cast<T*>(output) + i, n);
    } else {
      store_bools(result, d, static_cast<uint8_t*>(output) + i, n);
    }
  });
}

template <typename T, Op... kOps>
VectorFunction find_among(Op op) {
  VectorFunction found = nullptr;
  ((found = op == kOps ? map<T, kOps> : found), ...);
  return found;
}

template <typename T, Op... kOthers>
VectorFunction find_ordered(Op op) {
  using enum Op;
  return find_among<T, EQUAL, NOT_EQUAL, GREATER, GREATER_EQUAL, LESS, LESS_EQUAL, MAXIMUM, MINIMUM,
                    kOthers...>(op);
}

template <typename T>
void select(const ElementBlock& block) {
  const hn::ScalableTag<T> d;
  const hn::Rebind<uint8_t, decltype(d)> d8;
  const uint8_t* conditions = input<uint8_t>(block, 0);
  const T* a = input<T>(block, 1);
  const T* b = input<T>(block, 2);
  T* output = static_cast<T*>(block.output);
  for_each_lanes(d, block.count, [&](int64_t i, int64_t n) KEEL_LANES_BODY {
    const auto is_false = hn::Eq(widen_lanes(d, load_first(d8, conditions + i, n)), hn::Zero(d));
    store_first(hn::IfThenElse(is_false, load_first(d, b + i, n), load_first(d, a + i, n)), d,
                output + i, n);
  });
}

// Between the two widths of index, which a float cannot hold.
template <typename From, typename To>
void cast(const ElementBlock& block) {
  const hn::ScalableTag<int64_t> wide;
  const hn::Rebind<From, decltype(wide)> from;
  const hn::Rebind<To, decltype(wide)> to;
  const From* values = input<From>(block, 0);
  To* output = static_cast<To*>(block.output);
  for_each_lanes(wide, block.count, [&](int64_t i, int64_t n) KEEL_LANES_BODY {
    if constexpr (sizeof(To) > sizeof(From)) {
      store_first(hn::PromoteTo(to, load_first(from, values + i, n)), to, output + i, n);
    } else {
      store_first(hn::TruncateTo(to, load_first(from, values + i, n)), to, output + i, n);
    }
  });
}

void complex_magnitudes(const ElementBlock& block) {
  const hn::ScalableTag<float> d;
  const float* parts = input<float>(block, 0);
  auto* output = static_cast<float*>(block.output);
  for_each_lanes(d, block.count, [&](int64_t i, int64_t n) KEEL_LANES_BODY {
    HWY_ALIGN float padded[2 * hn::MaxLanes(d)] = {};
    if (n < lanes_of(d)) std::memcpy(padded, parts + 2 * i, 2 * n * sizeof(float));
    hn::Vec<decltype(d)> real;
    hn::Vec<decltype(d)> imaginary;
    hn::LoadInterleaved2(d, n < lanes_of(d) ? padded : parts + 2 * i, real, imaginary);
    const auto square = hn::MulAdd(real, real, hn::Mul(imaginary, imaginary));
    store_first(hn::Sqrt(square), d, output + i, n);
    // Where the squares overflow or vanish, only the slow way is right.
    const auto is_zero = hn::Eq(hn::Or(real, imaginary), hn::Zero(d));
    const auto is_in_range = hn::And(hn::Gt(square, hn::Set(d, 0x1p-100F)), hn::IsFinite(square));
    if (hn::AllTrue(d, hn::Or(is_zero, is_in_range))) return;
    for (int64_t j = i; j < i + n; ++j) {
      if (!(output[j] >= 0x1p-50F) || std::isinf(output[j])) {
        output[j] = std::hypot(parts[2 * j], parts[2 * j + 1]);
      }
    }
  });
}

VectorFunction find_function(Op op, DType type, DType output_type) {
  using enum Op;
  if (op == CAST) {
    if (type == DType::kInt32 && output_type == DType::kInt64) return cast<int32_t, int64_t>;
    if (type == DType::kInt64 && output_type == DType::kInt32) return cast<uint64_t, uint32_t>;
    return nullptr;
  }
  if (op == SELECT || op == SELECT_V2) {
    switch (element_bytes(type)) {
      case 1: return select<uint8_t>;
      case 2: return select<uint16_t>;
      case 4: return select<uint32_t>;
      case 8: return select<uint64_t>;
      default: return nullptr;
    }
  }
  switch (type) {
    case DType::kFloat32: return find_ordered<float, SQRT, RSQRT, LOG>(op);
    case DType::kInt8: return find_ordered<int8_t>(op);
    case DType::kUint8: return find_ordered<uint8_t>(op);
    case DType::kInt16: return find_ordered<int16_t>(op);
    case DType::kInt32: return find_ordered<int32_t, ADD, SUB, MUL>(op);
    case DType::kInt64: return find_ordered<int64_t, ADD, SUB>(op);
    case DType::kComplex64: return op == COMPLEX_ABS ? complex_magnitudes : nullptr;
    case DType::kBool: return find_among<uint8_t, LOGICAL_AND, LOGICAL_OR, LOGICAL_NOT>(op);
    default: return nullptr;
  }
}

constexpr bool kPermutesBytes = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3_DL;

// A shuffle looks up 16 entries by the low bits, or with AVX-512 VBMI 128 of them. Each higher bit
// then chooses between two halves.
template <int kEntries, class D>
HWY_INLINE hn::Vec<D> look_up(D d, const uint8_t* entries, hn::Vec<D> x) {
  if constexpr (kEntries == 128 && kPermutesBytes) {
    const auto indices = hn::IndicesFromVec(d, hn::And(x, hn::Set(d, 127)));
    return hn::TwoTablesLookupLanes(d, hn::LoadU(d, entries), hn::LoadU(d, entries + 64), indices);
  } else if constexpr (kEntries == 16) {
    return hn::TableLookupBytes(hn::LoadDup128(d, entries), hn::And(x, hn::Set(d, 15)));
  } else {
    constexpr int kHalf = kEntries / 2;
    return hn::IfThenElse(hn::TestBit(x, hn::Set(d, kHalf)), look_up<kHalf>(d, entries + kHalf, x),
                          look_up<kHalf>(d, entries, x));
  }
}

void look_up_block(const ByteTable& table, const ElementBlock& block) {
  const hn::ScalableTag<uint8_t> d;
  alignas(16) const ByteTable entries = table;
  const uint8_t* bytes = input<uint8_t>(block, 0);
  auto* output = static_cast<uint8_t*>(block.output);
  for_each_lanes(d, block.count, [&](int64_t i, int64_t n) KEEL_LANES_BODY {
    store_first(look_up<256>(d, entries.data(), load_first(d, bytes + i, n)), d, output + i, n);
  });
}

VectorLookup find_lookup() {
#if HWY_ARCH_ARM_A64
  return arm::look_up_bytes;
#endif
  // Sixteen shuffles beat a load for each element only in wide vectors.
  return HWY_MAX_BYTES >= 32 ? look_up_block : nullptr;
}

}  // namespace
}  // namespace keel::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::core {

HWY_EXPORT(find_function);
HWY_EXPORT(find_lookup);

VectorFunction find_vector_function(Op op, DType type, DType output_type) {
  return HWY_DYNAMIC_DISPATCH(find_function)(op, type, output_type);
}

VectorLookup find_vector_lookup() { return HWY_DYNAMIC_DISPATCH(find_lookup)(); }

}  // namespace keel::core
#endif
