#pragma once

#include <cstdint>

#include "base/platform/process.h"
#include "src/tools/common/stopwatch.h"

namespace keel::tools {

// Counts only while its thread has a CPU, so a busy machine hardly moves it. Where the system
// cannot tell that, it is a Stopwatch.
class CpuStopwatch {
 public:
  double milliseconds() const {
    if (start_ == 0) return elapsed_.milliseconds();
    return static_cast<double>(platform::thread_cpu_nanoseconds() - start_) * 1e-6;
  }

 private:
  uint64_t start_ = platform::thread_cpu_nanoseconds();
  Stopwatch elapsed_;
};

}  // namespace keel::tools
