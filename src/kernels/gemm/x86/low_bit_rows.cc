#include "src/kernels/gemm/x86/low_bit_rows.h"
#if defined(__x86_64__)

#include <immintrin.h>

#include "src/kernels/gemm/low_bit_words.h"

namespace keel::core::gemm::x86::low_bit {
namespace {

// The steps of the row lie a tile's rows apart, from `to` on.
__attribute__((target("avx2"))) void pack_row(const Gemm& gemm, const LowBitLayout& layout,
                                              const uint8_t* window, RowStep* to,
                                              int32_t* run_sums) {
  const int64_t tile_rows = gemm.config.microkernel->mr;
  const int64_t segment_length = gemm.a.k;
  const int64_t run_length = layout.run_length;
  const int32_t middle = 1 << (layout.bits - 1);
  const __m256i order = _mm256_broadcastsi128_si256(_mm_loadu_si128(
      reinterpret_cast<const __m128i*>(layout.bits == 4 ? kFieldOrder<4> : kFieldOrder<2>)));
  const __m256i to_unsigned = _mm256_set1_epi8(static_cast<char>(gemm.a.encodings->flip));
  const __m256i to_signed = _mm256_set1_epi8(-128);
  const int64_t* segment = gemm.a.segments.data();
  const uint8_t* from = nullptr;
  const uint8_t* segment_end = nullptr;
  for (const int32_t* end = run_sums + layout.runs; run_sums != end; ++run_sums) {
    RowStep& first = *to;
    __m256i sums = _mm256_setzero_si256();
    for (int64_t k = 0; k < run_length; k += kLowBitStep, from += kLowBitStep, to += tile_rows) {
      if (from == segment_end) {
        from = window + *segment++;
        segment_end = from + segment_length;
      }
      const __m256i bytes =
          _mm256_xor_si256(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)), to_unsigned);
      sums = _mm256_add_epi32(sums, _mm256_sad_epu8(bytes, _mm256_setzero_si256()));
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(to->inputs),
                          _mm256_shuffle_epi8(_mm256_xor_si256(bytes, to_signed), order));
    }
    const __m128i two =
        _mm_add_epi32(_mm256_castsi256_si128(sums), _mm256_extracti128_si256(sums, 1));
    const int32_t sum = _mm_cvtsi128_si32(_mm_add_epi32(two, _mm_unpackhi_epi64(two, two))) -
                        128 * static_cast<int32_t>(run_length);
    *run_sums = sum;
    first.start = -middle * sum;
  }
}

}  // namespace

int64_t row_bytes(const Config& config) {
  return config.b.k / kLowBitStep * int64_t{sizeof(RowStep)};
}

void pack_rows(const Gemm& gemm, IndexRange rows, const PackedLhs& packed) {
  const LowBitLayout layout(gemm.config);
  const int64_t tile_rows = gemm.config.microkernel->mr;
  for (LineCursor line(gemm.a, rows); line.count() > 0; line.advance()) {
    for (int64_t i = 0; i < line.count(); ++i) {
      const int64_t row = line.row() + i;
      pack_row(gemm, layout, line.data<uint8_t>() + i * gemm.a.stride,
               first_step(packed, row, tile_rows),
               reinterpret_cast<int32_t*>(packed.notes + row * gemm.config.lhs_note_bytes));
    }
  }
  note_block_sums(gemm, rows, packed);
}

}  // namespace keel::core::gemm::x86::low_bit
#endif
