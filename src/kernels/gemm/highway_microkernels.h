// For a file of microkernels that Highway compiles once for each of its targets.
#pragma once

#include <hwy/detect_targets.h>

#include <initializer_list>
#include <span>

#include "base/arithmetic.h"
#include "src/kernels/gemm/microkernel.h"

namespace keel::core::gemm {

// What the code of a Highway target needs. The baseline needs nothing.
constexpr Features features_of(int64_t highway_target) {
  switch (highway_target) {
    case HWY_AVX2: return {Feature::kAvx2};
    case HWY_AVX3: return {Feature::kAvx512};
    case HWY_AVX3_DL: return {Feature::kAvx512Icl};
    case HWY_AVX3_ZEN4: return {Feature::kAvx512Icl, Feature::kAvx512Bf16};
    case HWY_NEON_BF16: return {Feature::kNeonBf16, Feature::kNeonDot, Feature::kNeonFp16};
    default: return {};
  }
}

using MicrokernelSpan = std::span<const Microkernel>;

inline void append(MicrokernelTable& table, std::initializer_list<const MicrokernelSpan*> spans) {
  for (const MicrokernelSpan* span : spans) {
    if (span == nullptr) continue;
    for (const Microkernel& microkernel : *span) table.push_back(&microkernel);
  }
}

}  // namespace keel::core::gemm

// Defines a row of the table from the addresses of MicrokernelSpans in the targets' namespaces. It
// is data that is reached, since no function of a target may run before its features are known.
#define KEEL_EXPORT_MICROKERNELS(add, ...)                            \
  namespace keel::core::gemm {                                        \
  void add(MicrokernelTable& table) { append(table, {__VA_ARGS__}); } \
  }

// The best target comes first.
#define KEEL_IN_EACH_TARGET(name)                                              \
  HWY_CHOOSE_AVX3_ZEN4(name), HWY_CHOOSE_AVX3_DL(name), HWY_CHOOSE_AVX2(name), \
      HWY_CHOOSE_NEON_BF16(name), &HWY_STATIC_DISPATCH(name)

// For a lambda that is a part of an inner loop.
#define KEEL_INLINE_LAMBDA HWY_ATTR __attribute__((always_inline))
