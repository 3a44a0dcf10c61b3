#include "src/tools/report/profile/roofline.h"

#include <barrier>
#include <functional>
#include <numeric>
#include <thread>
#include <vector>

#include "base/platform/cpu.h"
#include "src/tools/report/cpu_stopwatch.h"
#include "src/tools/report/peak/peak_loops.h"

namespace keel::tools {
namespace {

// Runs `trial` on all threads at once, and returns the best round's billions of units a second.
// Rounds are short and many, so that one is likely to go undisturbed, and each thread counts only
// its time on a CPU, so that a busy machine does not lower the roof.
double best_rate(int threads, int rounds, const std::function<double(int thread)>& trial) {
  const double running = std::min<double>(threads, platform::usable_cores());
  std::vector<double> rates(threads);
  double best = 0;
  std::barrier finish(threads, [&]() noexcept {
    best = std::max(best, std::reduce(rates.begin(), rates.end()) * running / threads);
  });
  const auto work = [&](int thread) {
    for (int i = 0; i < rounds; ++i) {
      const CpuStopwatch stopwatch;
      const double amount = trial(thread);
      rates[thread] = amount / stopwatch.milliseconds() * 1e-6;
      finish.arrive_and_wait();
    }
  };
  std::vector<std::thread> helpers;
  helpers.reserve(threads);
  for (int thread = 1; thread < threads; ++thread) helpers.emplace_back(work, thread);
  work(0);
  for (std::thread& helper : helpers) helper.join();
  return best;
}

double measure_bandwidth(int threads, size_t bytes) {
  constexpr size_t kLeastBytesATrial = size_t{16} << 20;
  const size_t share = bytes / threads / sizeof(uint32_t);
  const size_t repeats = 1 + kLeastBytesATrial * threads / bytes;
  const std::vector<uint32_t> block(share * threads, 1);
  return best_rate(threads, repeats > 1 ? 16 : 5, [&](int thread) {
    double read = 0;
    for (size_t i = 0; i < repeats; ++i) read += read_words(&block[thread * share], share);
    return read;
  });
}

}  // namespace

Roofline measure_roofline(int threads, size_t model_bytes) {
  constexpr int kRounds = 16;
  constexpr size_t kTurns = 200'000;
  const auto peak = [&](double (*loop)(size_t)) {
    return best_rate(threads, kRounds, [&](int) { return loop(kTurns); });
  };
  const size_t bytes = std::clamp(model_bytes, size_t{256} << 10, size_t{256} << 20);
  return {.cpu = platform::cpu_name(),
          .instruction_set = best_instruction_set(),
          .peak_gflops = peak(multiply_add_floats),
          .peak_int8_gops = std::max(peak(multiply_add_bytes), peak(multiply_add_shorts)),
          .bandwidth_gbps = measure_bandwidth(threads, bytes),
          .working_set_bytes = bytes};
}

}  // namespace keel::tools
