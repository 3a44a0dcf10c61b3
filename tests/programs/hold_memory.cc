// Runs and resizes a model for long, and prints what the process holds after each tenth, as JSON.
//
//   keel_hold_memory MODEL auto|xnnpack RUNS RESIZES
#include <unistd.h>

#include <cstdio>
#include <fstream>
#include <string_view>

#include "tests/programs/exercise.h"
#include "tests/support/allocation_counter.h"

namespace keel::test {
namespace {

constexpr int kParts = 10;
constexpr int64_t kSizes = 100;  // Far more than the plans that a runner keeps.

size_t resident_bytes() {
  size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * sysconf(_SC_PAGESIZE);
}

void repeat(const char* name, long count, core::FunctionRef<void(long)> step) {
  std::printf(R"("%s": [)", name);
  for (int part = 0; part < kParts; ++part) {
    for (long i = 0; i < count / kParts; ++i) step(i);
    const Holdings held = holdings();
    std::printf(R"(%s{"blocks": %td, "mapped": %td, "resident": %zu})", part == 0 ? "" : ", ",
                held.blocks, held.mapped_bytes, resident_bytes());
  }
  std::printf("]");
}

}  // namespace
}  // namespace keel::test

int main(int argc, char** argv) {
  using namespace keel;
  using namespace keel::test;
  if (argc != 5) give_up("usage: keel_hold_memory MODEL auto|xnnpack RUNS RESIZES");
  const bool is_auto = std::string_view(argv[2]) == "auto";
  const RunnerOptions options{.threads = 1,
                              .kernels = is_auto ? KEEL_KERNELS_AUTO : KEEL_KERNELS_XNNPACK};
  std::vector<Sample> samples;
  for (int64_t size = 1; size <= kSizes; ++size)
    samples.emplace_back(Model(argv[1]), options, size);
  Runner runner(Model(argv[1]), options);
  const auto run = [&](const Sample& sample) {
    if (!sample.is_answered_by(runner)) give_up("a wrong answer");
  };
  std::printf("{");
  repeat("runs", std::stol(argv[3]), [&](long) { run(samples[0]); });
  std::printf(", ");
  repeat("resizes", std::stol(argv[4]), [&](long i) { run(samples[i % kSizes]); });
  std::printf("}\n");
}
