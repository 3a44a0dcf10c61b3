// Entering and leaving SME's streaming mode.
//
// The compiler's own way needs support routines that the runtime libraries of many toolchains
// lack. So does any call from streaming code to a function that is not marked as streaming, even an
// inline one: such code uses plain pointers and arithmetic alone.
#pragma once

#if defined(__aarch64__) && defined(__clang__) && __has_include(<arm_sme.h>)
#define KEEL_HAS_SME 1

#include <arm_sme.h>

#include <cstdint>

#include "base/platform/target.h"

// A function that runs in streaming mode and may use ZA has both of these.
#define KEEL_SME __attribute__((target("sme")))
#define KEEL_STREAMING __arm_streaming __arm_inout("za")
#define KEEL_SME_INLINE KEEL_SME __attribute__((always_inline)) inline
#define KEEL_STREAMING_LAMBDA KEEL_SME __attribute__((always_inline)) KEEL_STREAMING

namespace keel::core::gemm::sme {

// The 32-bit lanes of a streaming vector, from 4 to 64. ZA has four tiles of lanes x lanes words.
// It is 0 on a CPU without SME.
KEEL_SME inline int64_t streaming_lanes() {
  if (!host_target().has(Feature::kSme)) return 0;
  int64_t bytes = 0;
  asm volatile("rdsvl %0, #1" : "=r"(bytes));
  return bytes / 4;
}

// A caller that uses ZA itself leaves it to its callees to save it, in a buffer that TPIDR2_EL0
// describes. This is the procedure call standard's "committing a lazy save".
KEEL_SME inline void save_callers_za() {
  struct LazySave {
    std::byte* buffer;
    uint16_t slices;
  };
  const LazySave* pending = nullptr;
  asm volatile("mrs %0, tpidr2_el0" : "=r"(pending));
  if (pending == nullptr) return;
  const int64_t slice_bytes = 4 * streaming_lanes();
  for (int64_t slice = 0; pending->buffer != nullptr && slice < pending->slices; ++slice) {
    asm volatile("mov x12, %0\n str za[w12, 0], [%1]"
                 :
                 : "r"(slice), "r"(pending->buffer + slice * slice_bytes)
                 : "x12", "memory");
  }
  asm volatile("msr tpidr2_el0, xzr" : : : "memory");
}

// Changing modes clears every vector and predicate register. This is never inlined, so its callers
// have saved all of those but the eight that are listed.
template <typename Job>
KEEL_SME __attribute__((noinline)) void call_streaming(void (*body)(const Job&) KEEL_STREAMING,
                                                       const Job& job) {
  save_callers_za();
  asm volatile("mov x0, %1\n smstart\n blr %0\n smstop"
               :
               : "r"(body), "r"(&job)
               : "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12",
                 "x13", "x14", "x15", "x16", "x17", "x30", "d8", "d9", "d10", "d11", "d12", "d13",
                 "d14", "d15", "cc", "memory");
}

}  // namespace keel::core::gemm::sme

#endif
