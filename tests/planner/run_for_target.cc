// Plans a model for a CPU that this machine need not have, and runs it:
//
//   keel_run_for_target MODEL TARGET PRECISION FOLDER
//
// FOLDER holds the bytes of the inputs as input_0 and so on, and gets those of the outputs. Each
// step is printed as its first operator, backend, kernel and reason, with tabs between them.
//
//   keel_run_for_target --plan TARGET MODEL...
//
// only plans, and prints each step's model, backend, kernel and count of operations.
#include <cinttypes>
#include <cstdio>
#include <fstream>
#include <map>
#include <string>

#include "base/platform/target.h"
#include "keel/keel.hpp"
#include "src/api/handles.h"

namespace keel::core {
namespace {

Target target_named(const std::string& name) {
  using enum Feature;
  const std::map<std::string, Target> targets{
      {"sse2", {.features = {kSse2}}},
      {"avx", {.features = {kSse2, kAvx}}},
      {"avx2", {.features = {kSse2, kAvx2}}},
      {"avx-vnni", {.features = {kSse2, kAvx2, kAvxVnni}, .l1_bytes = 48 << 10}},
      {"skylake", {.features = {kSse2, kAvx2, kAvx512}, .l2_bytes = 1 << 20}},
      {"cascade-lake", {.features = {kSse2, kAvx2, kAvx512, kAvx512Vnni}, .l2_bytes = 1 << 20}},
      {"avx512",
       {.features = {kSse2, kAvx2, kAvx512, kAvx512Vnni, kAvx512Icl, kAvx512Bf16},
        .l1_bytes = 48 << 10,
        .l2_bytes = 1280 << 10}},
      {"neon", {.features = {kNeon}}},
      {"in-order", {.features = {kNeon, kNeonDot}, .l2_bytes = 64 << 10, .is_in_order = true}},
      {"dotprod", {.features = {kNeon, kNeonDot}, .l1_bytes = 64 << 10, .l2_bytes = 128 << 10}},
      {"i8mm", {.features = {kNeon, kNeonDot, kNeonI8mm}, .l1_bytes = 64 << 10}},
      {"sme", {.features = {kNeon, kNeonDot, kNeonI8mm, kSme}}},
      {"unknown", {}},
  };
  return targets.at(name);
}

void print_steps(const Profile& plan) {
  for (size_t i = 0; i < plan.info().step_count; ++i) {
    const keel_step_info step = plan.step(i);
    std::printf("%d\t%s\t%s\t%s\n", step.operators[0].index, step.backend, step.kernel,
                step.reason);
  }
}

void print_work(const std::string& path, const Target& target) {
  const keel::Model model(path);
  keel_runner runner{{model.get()->model, {}, {.threads = 1}, target}};
  runner.runner.plan([&](const Profile& plan) {
    for (size_t i = 0; i < plan.info().step_count; ++i) {
      const keel_step_info step = plan.step(i);
      std::printf("%s\t%s\t%s\t%" PRIu64 "\n", path.c_str(), step.backend, step.kernel, step.flops);
    }
  });
}

void run(const std::string& path, const Target& target, keel_precision precision,
         const std::string& folder) {
  const keel::Model model(path);
  keel_runner runner{{model.get()->model, {}, {.threads = 1, .precision = precision}, target}};
  for (size_t i = 0; i < keel_runner_input_count(&runner); ++i) {
    void* data = nullptr;
    size_t bytes = 0;
    check(keel_runner_input_buffer(&runner, i, &data, &bytes));
    std::ifstream(folder + "/input_" + std::to_string(i), std::ios::binary)
        .read(static_cast<char*>(data), static_cast<std::streamsize>(bytes));
  }
  check(keel_runner_run(&runner, nullptr));
  for (size_t i = 0; i < keel_runner_output_count(&runner); ++i) {
    const keel_tensor output = runner.runner.output(i);
    std::ofstream(folder + "/output_" + std::to_string(i), std::ios::binary)
        .write(static_cast<const char*>(output.data), static_cast<std::streamsize>(output.bytes));
  }
  runner.runner.plan([](const Profile& plan) { print_steps(plan); });
}

}  // namespace
}  // namespace keel::core

int main(int argc, char** argv) {
  if (argc > 2 && std::string(argv[1]) == "--plan") {
    for (int i = 3; i < argc; ++i)
      keel::core::print_work(argv[i], keel::core::target_named(argv[2]));
    return 0;
  }
  if (argc != 5) return 2;
  const auto precision = static_cast<keel_precision>(std::stoi(argv[3]));
  keel::core::run(argv[1], keel::core::target_named(argv[2]), precision, argv[4]);
}
