// Float products on one core, as a share of that core's measured peak.
#include "src/kernels/simd/f32/gemm.h"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <limits>
#include <random>

#include "bench/micro/fma_peak.h"

namespace keel::bench {
namespace {

using core::Buffer;
namespace f32 = core::f32;

Buffer random_floats(int64_t count) {
  Buffer buffer(count * sizeof(float));
  std::minstd_rand engine;
  std::uniform_real_distribution<float> uniform(-1, 1);
  std::generate_n(buffer.as<float>(), count, [&] { return uniform(engine); });
  return buffer;
}

void gemm(benchmark::State& state) {
  const int64_t m = state.range(0);
  const int64_t k = state.range(1);
  const int64_t n = state.range(2);
  const Buffer a = random_floats(m * k);
  const Buffer bias = random_floats(n);
  const Buffer c = random_floats(m * n);
  const f32::MatrixLayout layout{.depth = k, .columns = n, .stride = k, .transposed = true};
  const Buffer packed(f32::packed_bytes(layout));
  const f32::Product product{
      .rows = m,
      .columns = n,
      .depth = k,
      .a = {a.as<float>(), k},
      .b = f32::pack(layout, random_floats(n * k).as<float>(), packed.as<float>()),
      .c = c.as<float>(),
      .c_stride = n,
      .epilogue = f32::Epilogue(bias.as<float>()).clamp({0, 6})};

  double best = std::numeric_limits<double>::infinity();
  for ([[maybe_unused]] const auto iteration : state) {
    const auto start = std::chrono::steady_clock::now();
    f32::multiply(product);
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    best = std::min(best, time.count());
  }
  // The peak is a best run too.
  const double peak = measure_fma_peak();
  const auto operations = static_cast<double>(2 * m * k * n);
  state.counters["peak_flops"] = peak;
  state.counters["best_share"] = operations / best / peak;
  state.counters["mean_share"] = {operations / peak, benchmark::Counter::kIsIterationInvariantRate};
}

BENCHMARK(gemm)
    ->ArgNames({"m", "k", "n"})
    ->Unit(benchmark::kMicrosecond)
    ->Args({256, 1024, 4096})
    ->Args({256, 4096, 1024})
    ->Args({256, 1152, 784})
    ->Args({128, 384, 1536})
    ->Args({49, 2048, 512})
    ->Args({3136, 16, 96})
    ->Args({3136, 96, 24})
    ->Args({4096, 32, 8})
    ->Args({4096, 64, 1})
    ->Args({4, 256, 256})
    ->Args({1, 64, 256});

}  // namespace
}  // namespace keel::bench
