// 8-bit weights with VNNI, in vectors of 512 bits and of 256.
#include "src/kernels/gemm/x86/early_avx512_target.h"

#include "src/kernels/gemm/highway_microkernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/kernels/gemm/x86/int8_dot.cc"
#include <hwy/foreach_target.h>

#include "src/kernels/gemm/x86/dot_microkernel-inl.h"

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
HWY_BEFORE_NAMESPACE();
namespace keel::core::gemm::HWY_NAMESPACE {
namespace {

// Highway has this instruction only in targets that need later extensions too, so it is spelt out.
struct Vnni {
  static HWY_INLINE Ints add_quads(Ints sums, Bytes inputs, Bytes weights) {
#if HWY_TARGET == HWY_AVX3
    asm("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(inputs.raw), "v"(weights.raw));
#else
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums.raw) : "x"(inputs.raw), "x"(weights.raw));
#endif
    return sums;
  }
};

constexpr Microkernel kList[] = {
    HWY_TARGET == HWY_AVX3
        ? dot_microkernel<Vnni>("x86 VNNI dot products", {Feature::kAvx512Vnni})
        : dot_microkernel<Vnni>("x86 AVX-VNNI dot products", {Feature::kAvx2, Feature::kAvxVnni})};
constexpr MicrokernelSpan kMicrokernels = kList;

}  // namespace
}  // namespace keel::core::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
KEEL_EXPORT_MICROKERNELS(add_x86_int8_dot, HWY_CHOOSE_AVX3(kMicrokernels),
                         HWY_CHOOSE_AVX2(kMicrokernels))
#endif
