// What an attempt at an accelerator found.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "keel/fallback.h"

namespace keel::core {

// keel_guard_info documents the fields.
struct Outcome {
  keel_verdict verdict = KEEL_VERDICT_PENDING;
  keel_failure failure = KEEL_FAILURE_NONE;
  uint32_t failure_count = 0;  // Over all launches.
  int32_t exit_status = -1;
  int32_t signal = 0;
  uint64_t compile_nanoseconds = 0;
  uint64_t accelerator_nanoseconds = 0;
  uint64_t cpu_nanoseconds = 0;
  uint64_t peak_memory_bytes = 0;
  std::string detail;
  std::string log;
  // These two are not stored.
  keel_status status = KEEL_OK;
  bool remembered = false;
};

// The accelerator's fault, as opposed to an Error. It becomes a verdict, and never leaves a guard.
struct Rejection : std::runtime_error {
  Rejection(keel_failure failure, const std::string& detail, std::string log = {})
      : std::runtime_error(detail), failure(failure), log(std::move(log)) {}

  keel_failure failure;
  std::string log;
};

// As much of the end of a log as a report holds.
inline std::string last_lines(std::string_view log) {
  constexpr size_t kMostBytes = 4096;
  constexpr int kMostLines = 40;
  if (log.size() > kMostBytes) log.remove_prefix(log.size() - kMostBytes);
  int lines = 0;
  for (size_t start = log.size(); start-- > 1;) {
    if (log[start - 1] == '\n' && ++lines == kMostLines) return std::string(log.substr(start));
  }
  return std::string(log);
}

}  // namespace keel::core
