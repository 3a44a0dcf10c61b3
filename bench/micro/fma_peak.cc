#include "bench/micro/fma_peak.h"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bench/micro/fma_peak.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "src/kernels/simd/f32/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace keel::bench::HWY_NAMESPACE {
namespace {

using namespace core::f32::HWY_NAMESPACE;

// Returns how many operations it did.
double multiply_add(int rounds, float seed) {
  // Independent sums: enough to fill every unit, and few enough to stay in registers.
  constexpr int kSums = HWY_ARCH_X86 ? 12 : 24;
  Vector sums[kSums];
  KEEL_UNROLL for (int i = 0; i < kSums; ++i) sums[i] = splat(seed + static_cast<float>(i));
  const Vector factor = splat(seed);
  for (int round = 0; round < rounds; ++round) {
    KEEL_UNROLL for (Vector& sum : sums) sum = hn::MulAdd(factor, factor, sum);
  }
  KEEL_UNROLL for (int i = 1; i < kSums; ++i) sums[0] += sums[i];
  benchmark::DoNotOptimize(hn::ReduceSum(kFloats, sums[0]));
  return 2.0 * rounds * kSums * kLanes;
}

}  // namespace
}  // namespace keel::bench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::bench {

HWY_EXPORT(multiply_add);

double measure_fma_peak() {
  constexpr int kRuns = 50;
  constexpr int kRounds = 200'000;
  float seed = 0.5F;
  double peak = 0;
  for (int run = 0; run < kRuns; ++run) {
    benchmark::DoNotOptimize(seed);
    const auto start = std::chrono::steady_clock::now();
    const double operations = HWY_DYNAMIC_DISPATCH(multiply_add)(kRounds, seed);
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    peak = std::max(peak, operations / time.count());
  }
  return peak;
}

}  // namespace keel::bench
#endif
