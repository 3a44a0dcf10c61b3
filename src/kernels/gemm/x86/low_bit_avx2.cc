// Dynamic int4 and int2 with AVX2.
#include "src/kernels/gemm/microkernel.h"

#if defined(__x86_64__)
#include <hwy/base.h>

#include <algorithm>
#include <bit>

#include "src/kernels/gemm/low_bit_words.h"
#include "src/kernels/gemm/x86/low_bit_rows.h"
#include "src/kernels/gemm/x86/low_bit_vectors.h"

HWY_PUSH_ATTRIBUTES("avx2,fma,f16c")
#include "src/kernels/gemm/x86/low_bit_tile-inl.h"

namespace keel::core::gemm::x86::low_bit {
namespace {

struct Method : Ymm {
  static constexpr int kRows = 4;
};

constexpr Microkernel kMicrokernels[] = {
    microkernel<Method, 4>("x86 int4 with AVX2", {Feature::kAvx2}),
    microkernel<Method, 2>("x86 int2 with AVX2", {Feature::kAvx2})};

}  // namespace
}  // namespace keel::core::gemm::x86::low_bit
HWY_POP_ATTRIBUTES
#endif

namespace keel::core::gemm {

void add_x86_low_bit_avx2([[maybe_unused]] MicrokernelTable& table) {
#if defined(__x86_64__)
  for (const Microkernel& each : x86::low_bit::kMicrokernels) table.push_back(&each);
#endif
}

}  // namespace keel::core::gemm
