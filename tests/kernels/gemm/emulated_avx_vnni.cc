#include "tests/kernels/gemm/emulated_avx_vnni.h"

// Reading Highway for a target is most of the time of compiling this file.
#undef HWY_WANT_AVX3_DL

#include "src/kernels/gemm/highway_microkernels.h"

#if HWY_ARCH_X86 && !defined(KEEL_EMULATES_QUADS)
#define KEEL_EMULATES_QUADS
#include <simde/x86/avx512/dpbusd.h>

namespace {

// Outside Highway's targets, where SIMDe has none of the newer instructions, and so in two halves.
void add_quads_emulated(int32_t* sums, const uint8_t* inputs, const uint8_t* weights) {
  for (int half = 0; half < 2; ++half, sums += 4, inputs += 16, weights += 16) {
    simde_mm_storeu_si128(
        sums, simde_mm_dpbusd_epi32(simde_mm_loadu_si128(sums), simde_mm_loadu_si128(inputs),
                                    simde_mm_loadu_si128(weights)));
  }
}

}  // namespace
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tests/kernels/gemm/emulated_avx_vnni.cc"
#include <hwy/foreach_target.h>

#include "src/kernels/gemm/x86/dot_microkernel-inl.h"

#if HWY_TARGET == HWY_AVX2
HWY_BEFORE_NAMESPACE();
namespace keel::core::gemm::HWY_NAMESPACE {
namespace {

struct Emulated {
  static Ints add_quads(Ints sums, Bytes inputs, Bytes weights) {
    int32_t lanes[kLanes];
    uint8_t bytes[2][kVectorBytes];
    hn::StoreU(sums, kI32, lanes);
    hn::StoreU(inputs, kU8, bytes[0]);
    hn::StoreU(weights, kU8, bytes[1]);
    add_quads_emulated(lanes, bytes[0], bytes[1]);
    return hn::LoadU(kI32, lanes);
  }
};

constexpr Microkernel kList[] = {
    dot_microkernel<Emulated>("emulated AVX-VNNI dot products", {Feature::kAvx2})};
constexpr MicrokernelSpan kMicrokernels = kList;

}  // namespace
}  // namespace keel::core::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
KEEL_EXPORT_MICROKERNELS(add_emulated_avx_vnni, HWY_CHOOSE_AVX2(kMicrokernels))
#endif
