#pragma once

#include <cstdint>

#if defined(__x86_64__) || defined(__i386__)
#include <xmmintrin.h>
#endif

namespace keel::core {

// For its scope, the thread rounds to nearest, traps nothing and flushes denormals, as XNNPACK's
// kernels and the pool's workers do. Results then do not depend on the caller's mode.
class KernelFloatMode {
 public:
  KernelFloatMode() : saved_(read()) { write(kKernelMode); }
  ~KernelFloatMode() { write(saved_); }
  KernelFloatMode(const KernelFloatMode&) = delete;
  KernelFloatMode& operator=(const KernelFloatMode&) = delete;

 private:
#if defined(__x86_64__) || defined(__i386__)
  static constexpr uint64_t kKernelMode = 0x9FC0;  // MXCSR: FTZ, DAZ, all exceptions masked.
  static uint64_t read() { return _mm_getcsr(); }
  static void write(uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
  static constexpr uint64_t kKernelMode = uint64_t{1} << 24;  // FPCR: FZ.
  // FPSR's flags are in the upper half. Entering SME's streaming mode raises all of them.
  static uint64_t read() {
    uint64_t control = 0;
    uint64_t flags = 0;
    asm volatile("mrs %0, fpcr\n mrs %1, fpsr" : "=r"(control), "=r"(flags));
    return control | flags << 32;
  }
  static void write(uint64_t mode) {
    asm volatile("msr fpcr, %0\n msr fpsr, %1" : : "r"(mode & UINT32_MAX), "r"(mode >> 32));
  }
#else
  static constexpr uint64_t kKernelMode = 0;
  static uint64_t read() { return 0; }
  static void write(uint64_t /*mode*/) {}
#endif

  uint64_t saved_;
};

}  // namespace keel::core
