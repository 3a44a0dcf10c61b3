#include "base/platform/instruction_limit.h"

#include <cpuinfo.h>
#include <hwy/targets.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <mutex>
#include <span>
#include <string>
#include <tuple>

#include "base/platform/fork.h"
#include "keel/error.hpp"

namespace keel::core {
namespace {

struct Level {
  std::string_view name;
  // Hides what the next level adds, and returns the Highway targets that need it.
  int64_t (*hide_next)();
};

template <typename... Flags>
void hide(Flags&... flags) {
  ((flags = false), ...);
}

#if CPUINFO_ARCH_X86_64

constexpr std::array kLevels{
    Level{"sse2",
          []() -> int64_t {
            auto& has = cpuinfo_isa;
            hide(has.sse3, has.ssse3, has.sse4_1, has.sse4_2, has.sse4a);
            return HWY_SSSE3 | HWY_SSE4;
          }},
    Level{"sse4",
          []() -> int64_t {
            hide(cpuinfo_isa.avx);
            return 0;
          }},
    Level{"avx",
          []() -> int64_t {
            auto& has = cpuinfo_isa;
            hide(has.f16c, has.fma3, has.fma4, has.xop, has.avx2);
            return HWY_AVX2;
          }},
    Level{"avx2",
          []() -> int64_t {
            auto& has = cpuinfo_isa;
            hide(has.avxvnni, has.avx_vnni_int8, has.avx_vnni_int16, has.avx_ne_convert, has.gfni,
                 has.avx512f, has.avx512cd, has.avx512dq, has.avx512bw, has.avx512vl,
                 has.avx512ifma, has.avx512vbmi, has.avx512vbmi2, has.avx512bitalg,
                 has.avx512vpopcntdq, has.avx512vnni, has.avx512bf16, has.avx512fp16, has.avx10_1,
                 has.avx10_2, has.amx_bf16, has.amx_tile, has.amx_int8, has.amx_fp16);
            return HWY_AVX2 - 1;  // Better targets have lower bits.
          }},
    Level{"avx512", []() -> int64_t { return 0; }},
};

#elif CPUINFO_ARCH_ARM64

constexpr std::array kLevels{
    Level{"neon",
          []() -> int64_t {
            auto& has = cpuinfo_isa;
            hide(has.rdm, has.fp16arith, has.fhm, has.dot);
            return HWY_NEON_WITHOUT_AES - 1;  // Better targets have lower bits.
          }},
    Level{"dotprod",
          []() -> int64_t {
            auto& has = cpuinfo_isa;
            hide(has.bf16, has.i8mm, has.sve, has.sve2);
            return HWY_NEON - 1;
          }},
    Level{"i8mm",
          []() -> int64_t {
            hide(cpuinfo_isa.sme, cpuinfo_isa.sme2);
            return 0;
          }},
    Level{"sme", []() -> int64_t { return 0; }},
};

#else

constexpr std::array<Level, 0> kLevels{};

#endif

platform::ForkSafeMutex mutex;
bool is_settled = false;

const Level* find_level(std::string_view name) {
  std::string names;
  for (const Level& level : kLevels) {
    if (level.name == name) return &level;
    names.append(names.empty() ? "" : ", ").append(level.name);
  }
  constexpr size_t kLongestShown = 40;
  std::string shown(name.substr(0, kLongestShown));
  std::ranges::replace_if(shown, [](char c) { return c < ' ' || c > '~'; }, '?');
  throw Error(KEEL_INVALID_ARGUMENT,
              "there is no instruction set '" + shown +
                  "' for this kind of CPU; it has: " + (names.empty() ? "none" : names));
}

void hide_above(const Level* highest) {
  // It tries only once, so even after a failure nothing will bring the hidden features back.
  std::ignore = cpuinfo_initialize();
  int64_t targets = hwy::SupportedTargets();
  for (const Level& level : std::span(highest, kLevels.data() + kLevels.size())) {
    targets &= ~level.hide_next();
  }
  // hwy::DisableTargets would not last: each later call of SupportedTargets lifts it again.
  hwy::SetSupportedTargetsForTest(targets);
}

}  // namespace

void limit_instruction_set(std::string_view name) {
  const Level* first = find_level(name);
  const std::scoped_lock lock(mutex);
  if (is_settled) {
    throw Error(KEEL_INVALID_ARGUMENT,
                "the instruction set must be limited before a model is opened or the code cache "
                "is described");
  }
  hide_above(first);
}

void settle_instruction_set() {
  const std::scoped_lock lock(mutex);
  if (is_settled) return;
  const char* name = std::getenv("KEEL_INSTRUCTION_SET");
  if (name != nullptr && *name != '\0') hide_above(find_level(name));
  is_settled = true;
}

}  // namespace keel::core
