// The instructions of x86's microkernels for dynamic int4 and int2, in two widths. Sums, masks and
// shifts are the compiler's operators on these types.
#pragma once
#if defined(__x86_64__)

#include <immintrin.h>

#include <cstdint>

#define KEEL_YMM_FEATURES "avx2,fma,f16c"
#define KEEL_ZMM_FEATURES KEEL_YMM_FEATURES ",avx512f,avx512bw,avx512dq,avx512vl"
#define KEEL_YMM static inline __attribute__((always_inline, target(KEEL_YMM_FEATURES)))
#define KEEL_ZMM static inline __attribute__((always_inline, target(KEEL_ZMM_FEATURES)))

namespace keel::core::gemm::x86::low_bit {

struct Ymm {
  static constexpr int kLanes = 8;
  using Ints = int32_t __attribute__((vector_size(32)));
  using Floats = float __attribute__((vector_size(32)));

  KEEL_YMM __m256i bits(Ints ints) { return reinterpret_cast<__m256i>(ints); }
  KEEL_YMM Ints ints(__m256i bits) { return reinterpret_cast<Ints>(bits); }

  KEEL_YMM Floats load_halves(const void* halves) {
    return _mm256_cvtph_ps(_mm_loadu_si128(static_cast<const __m128i*>(halves)));
  }
  KEEL_YMM void store_first(Floats floats, float* to, int count) {
    _mm256_maskstore_ps(to, bits(Ints{0, 1, 2, 3, 4, 5, 6, 7} < count), floats);
  }
  KEEL_YMM Floats multiply_add(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
  // It keeps a NaN.
  KEEL_YMM Floats clamp(Floats real, Floats min, Floats max) {
    return _mm256_min_ps(max, _mm256_max_ps(min, real));
  }

  // To each half of a lane, two products of unsigned `weights` and signed `inputs`.
  KEEL_YMM Ints add_pairs(Ints halves, Ints weights, Ints inputs) {
    return ints(_mm256_add_epi16(bits(halves), _mm256_maddubs_epi16(bits(weights), bits(inputs))));
  }
  KEEL_YMM Ints join_halves(Ints halves) {
    return ints(_mm256_madd_epi16(bits(halves), _mm256_set1_epi16(1)));
  }
  // Keeps the compiler from reordering a sum, for which there are too few registers.
  KEEL_YMM void settle(Ints& sums) { asm volatile("" : "+x"(sums)); }
};

struct Zmm {
  static constexpr int kLanes = 16;
  // GCC 12 wrongly warns of uninitialized lanes in the forms without a mask.
  static constexpr __mmask16 kAll = 0xFFFF;
  using Ints = int32_t __attribute__((vector_size(64)));
  using Floats = float __attribute__((vector_size(64)));

  KEEL_ZMM __m512i bits(Ints ints) { return reinterpret_cast<__m512i>(ints); }
  KEEL_ZMM Ints ints(__m512i bits) { return reinterpret_cast<Ints>(bits); }

  KEEL_ZMM Floats load_halves(const void* halves) {
    return _mm512_maskz_cvtph_ps(kAll, _mm256_loadu_si256(static_cast<const __m256i*>(halves)));
  }
  KEEL_ZMM void store_first(Floats floats, float* to, int count) {
    _mm512_mask_storeu_ps(to, static_cast<__mmask16>((1U << count) - 1), floats);
  }
  KEEL_ZMM Floats multiply_add(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
  KEEL_ZMM Floats clamp(Floats real, Floats min, Floats max) {
    return _mm512_maskz_min_ps(kAll, max, _mm512_maskz_max_ps(kAll, min, real));
  }

  KEEL_ZMM Ints add_pairs(Ints halves, Ints weights, Ints inputs) {
    return ints(_mm512_add_epi16(bits(halves), _mm512_maddubs_epi16(bits(weights), bits(inputs))));
  }
  KEEL_ZMM Ints join_halves(Ints halves) {
    return ints(_mm512_madd_epi16(bits(halves), _mm512_set1_epi16(1)));
  }
  KEEL_ZMM void settle(Ints& sums) { asm volatile("" : "+v"(sums)); }
};

}  // namespace keel::core::gemm::x86::low_bit

#undef KEEL_YMM
#undef KEEL_ZMM
#endif
