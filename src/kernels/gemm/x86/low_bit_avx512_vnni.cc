// Dynamic int4 and int2 with AVX-512 VNNI.
#include "src/kernels/gemm/microkernel.h"

#if defined(__x86_64__)
#include <hwy/base.h>

#include <algorithm>
#include <bit>

#include "src/kernels/gemm/low_bit_words.h"
#include "src/kernels/gemm/x86/low_bit_rows.h"
#include "src/kernels/gemm/x86/low_bit_vectors.h"

HWY_PUSH_ATTRIBUTES("avx2,fma,f16c,avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")
#include "src/kernels/gemm/x86/low_bit_tile-inl.h"

namespace keel::core::gemm::x86::low_bit {
namespace {

struct Method : Zmm {
  static constexpr int kRows = 6;

  static KEEL_LOW_BIT_INLINE Ints add_quads(Ints sums, Ints weights, Ints inputs) {
    return ints(_mm512_dpbusd_epi32(bits(sums), bits(weights), bits(inputs)));
  }
};

constexpr Microkernel kMicrokernels[] = {
    microkernel<Method, 4>("x86 int4 with AVX-512 VNNI",
                           {Feature::kAvx2, Feature::kAvx512, Feature::kAvx512Vnni}),
    microkernel<Method, 2>("x86 int2 with AVX-512 VNNI",
                           {Feature::kAvx2, Feature::kAvx512, Feature::kAvx512Vnni})};

}  // namespace
}  // namespace keel::core::gemm::x86::low_bit
HWY_POP_ATTRIBUTES
#endif

namespace keel::core::gemm {

void add_x86_low_bit_avx512_vnni([[maybe_unused]] MicrokernelTable& table) {
#if defined(__x86_64__)
  for (const Microkernel& each : x86::low_bit::kMicrokernels) table.push_back(&each);
#endif
}

}  // namespace keel::core::gemm
