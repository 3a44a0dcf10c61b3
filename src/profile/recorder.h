#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <set>
#include <span>
#include <unordered_map>
#include <vector>

#include "base/trace.h"
#include "src/profile/outline.h"

namespace keel::core {

// A counter of some constant rate. The system's clock costs as much as a small step does.
inline uint64_t read_ticks() {
#if defined(__x86_64__)
  return __builtin_ia32_rdtsc();
#else
  return monotonic_nanoseconds();
#endif
}

// Times are in ticks until the recorder stops.
struct StepTiming {
  uint64_t executions = 0;
  uint64_t start = 0;
  uint64_t nanoseconds = 0;
  // At least so much of that time the thread had no CPU. This is never in ticks.
  uint64_t waiting_nanoseconds = 0;
};

// Times the steps of one run. The clock is read once for each step, and a step is charged all the
// time since the one before it, so the steps add up to the run.
class Recorder {
 public:
  struct Entry {
    std::shared_ptr<const PlanOutline> outline;
    std::vector<StepTiming> timings;
  };

  void start();
  // What follows the last step, such as storing variables, is charged to it.
  void stop();

  void cover(std::span<const int32_t> subgraphs) {
    subgraphs_.insert(subgraphs.begin(), subgraphs.end());
  }
  // One timing for each of the plan's steps. They stay in place until the next start().
  std::span<StepTiming> enter(const std::shared_ptr<PlanOutline>& outline);

  // Charges the step, which goes on after the steps that it calls.
  void pause(StepTiming& step) {
    uint64_t now = std::max(read_ticks(), mark_);  // Another core's counter may lag.
    if (now - checkpoint_.ticks > kCheckpointTicks) now = charge_waiting(step);
    if (step.nanoseconds == 0) step.start = mark_ - origin_;
    step.nanoseconds += now - mark_;
    mark_ = now;
    latest_ = &step;
  }
  void finish(StepTiming& step) {
    pause(step);
    ++step.executions;
  }
  // Takes the time since that reading of the counter out of the run.
  void exclude_since(uint64_t ticks) {
    const uint64_t passed = std::max(read_ticks(), ticks) - ticks;
    origin_ += passed;
    mark_ += passed;
  }

  std::span<const Entry> entries() const { return entries_; }
  const std::set<int32_t>& subgraphs() const { return subgraphs_; }
  uint64_t total() const { return total_; }

 private:
  // Asking for the thread's CPU time is a call to the system, so it is done only this often: more
  // often than a scheduler takes the CPU away.
  static constexpr uint64_t kCheckpointTicks = 500'000;
  struct Checkpoint {
    uint64_t ticks = 0;
    uint64_t nanoseconds = 0;
    uint64_t cpu_nanoseconds = 0;
  };

  // For the part of the step since mark_. Returns the ticks at its end.
  uint64_t charge_waiting(StepTiming& step);

  std::vector<Entry> entries_;
  std::unordered_map<const PlanOutline*, size_t> positions_;
  std::set<int32_t> subgraphs_;
  StepTiming* latest_ = nullptr;
  // Both clocks at the start, to find the rate of the ticks.
  uint64_t start_nanoseconds_ = 0;
  uint64_t start_ticks_ = 0;
  uint64_t origin_ = 0;
  uint64_t mark_ = 0;
  uint64_t total_ = 0;
  Checkpoint checkpoint_;
};

}  // namespace keel::core
