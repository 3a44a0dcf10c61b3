// No entry point depends on the caller's floating-point mode, traps under it, or changes it.
#include <gtest/gtest.h>

#include <algorithm>
#include <cfenv>
#include <filesystem>
#include <vector>

#include "base/platform/file.h"
#include "keel/fallback.hpp"
#include "keel/keel.hpp"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace keel {
namespace {

// Rounding, flushing and traps, without the flags that record what has happened.
uint64_t control_bits() {
#ifdef __x86_64__
  constexpr uint64_t kFlags = 0x3F;
  return (_mm_getcsr() & ~kFlags) | uint64_t{static_cast<uint32_t>(std::fegetround())} << 32;
#else
  uint64_t bits = 0;
  asm volatile("mrs %0, fpcr" : "=r"(bits));
  return bits;
#endif
}

// Calls each entry point that computes, and gives the outputs of a runner and then a guard.
std::vector<float> use_everything(int32_t threads) {
  const uint64_t mode = control_bits();
  const auto expect_kept = [&](const char* call) { EXPECT_EQ(control_bits(), mode) << call; };
  std::vector<float> results;
  const auto collect = [&](const TensorView& output) {
    results.insert(results.end(), output.values<float>().begin(), output.values<float>().end());
  };

  code_cache_info();
  expect_kept("code cache");
  const Model model(KEEL_EXAMPLE_MODEL);
  expect_kept("open");
  Runner runner(model, {.threads = threads});
  expect_kept("create");
  std::vector<keel_tensor> inputs;
  for (size_t i = 0; i < runner.input_count(); ++i) {
    std::ranges::fill(runner.input_buffer<float>(i), 0.3F);
    inputs.push_back(runner.input(i).get());
  }
  runner.prepare();
  expect_kept("prepare");
  runner.plan();
  expect_kept("plan");
  runner.run({.profile = true, .timeout_seconds = 3600.1});
  expect_kept("run");
  collect(runner.output(0));
  runner.profile();
  expect_kept("profile");
  EXPECT_THROW(runner.run({.should_cancel = [](void*) { return true; }}), Error);
  expect_kept("a failed run");
  runner.reset();
  expect_kept("reset");

  const std::string folder = platform::make_temporary_folder("keel-float-mode-").value_or("");
  {
    const keel_accelerator failing{
        .compile = [](void*) { return KEEL_UNSUPPORTED; },
        .run = [](void*, const keel_tensor*, size_t, keel_tensor*, size_t) { return KEEL_OK; }};
    Guard guard(model,
                {.state_dir = folder.c_str(), .device = "", .driver = "", .accelerator = &failing});
    expect_kept("create a guard");
    guard.run(inputs);
    expect_kept("run a guard");
    collect(guard.output(0));
    EXPECT_EQ(guard.info(3600.1).failure, KEEL_FAILURE_COMPILE_ERROR);
    expect_kept("describe a guard");
  }
  expect_kept("release a guard");
  std::filesystem::remove_all(folder);
  return results;
}

TEST(FloatMode, TheCallersIsIgnoredAndKept) {
  for (const int32_t threads : {1, 2}) {
    const std::vector<float> expected = use_everything(threads);
    for (const int rounding : {FE_UPWARD, FE_TOWARDZERO}) {
      std::fesetround(rounding);
      const std::vector<float> results = use_everything(threads);
      std::fesetround(FE_TONEAREST);
      EXPECT_EQ(results, expected);
    }
  }
}

TEST(FloatMode, ARunRaisesNoneOfTheCallersFlags) {
  const Model model(KEEL_EXAMPLE_MODEL);
  Runner runner(model, {.threads = 1});
  for (size_t i = 0; i < runner.input_count(); ++i) {
    std::ranges::fill(runner.input_buffer<float>(i), 0.3F);
  }
  std::feclearexcept(FE_ALL_EXCEPT);
  runner.run();
  EXPECT_EQ(std::fetestexcept(FE_ALL_EXCEPT), 0);
}

#if defined(__x86_64__) && defined(__GLIBC__)
[[noreturn]] void use_everything_with_traps() {
  feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW | FE_UNDERFLOW);
  use_everything(2);
  std::_Exit(testing::Test::HasFailure() ? EXIT_FAILURE : EXIT_SUCCESS);
}

// In a new process, so that what is computed only once is computed with traps on.
// NOLINTNEXTLINE(readability-function-size): the nesting is EXPECT_EXIT's.
TEST(FloatMode, TheCallersTrapsDoNotSpring) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(use_everything_with_traps(), testing::ExitedWithCode(EXIT_SUCCESS), "");
}
#endif

}  // namespace
}  // namespace keel
