#include "src/profile/recorder.h"

#include "base/platform/process.h"

namespace keel::core {

void Recorder::start() {
  entries_.clear();
  positions_.clear();
  subgraphs_.clear();
  latest_ = nullptr;
  const uint64_t cpu_nanoseconds = platform::thread_cpu_nanoseconds();
  start_nanoseconds_ = monotonic_nanoseconds();
  start_ticks_ = origin_ = mark_ = read_ticks();
  checkpoint_ = {start_ticks_, start_nanoseconds_, cpu_nanoseconds};
}

// Earlier steps had some of the CPU time since the checkpoint. Granting this one all of it errs
// towards too little waiting, so that no step seems faster than it was.
uint64_t Recorder::charge_waiting(StepTiming& step) {
  const Checkpoint before = checkpoint_;
  // A scheduler often takes the CPU away in this very call, so the other clocks are read after it.
  const uint64_t cpu_nanoseconds = platform::thread_cpu_nanoseconds();
  const uint64_t now = std::max({read_ticks(), mark_, before.ticks + 1});
  checkpoint_ = {now, monotonic_nanoseconds(), cpu_nanoseconds};
  if (cpu_nanoseconds == 0) return now;
  const double share = static_cast<double>(now - mark_) / static_cast<double>(now - before.ticks);
  const double elapsed = share * static_cast<double>(checkpoint_.nanoseconds - before.nanoseconds);
  const auto on_cpu = static_cast<double>(checkpoint_.cpu_nanoseconds - before.cpu_nanoseconds);
  step.waiting_nanoseconds += static_cast<uint64_t>(std::max(elapsed - on_cpu, 0.0));
  return now;
}

void Recorder::stop() {
  const auto nanoseconds = static_cast<double>(monotonic_nanoseconds() - start_nanoseconds_);
  const uint64_t now = std::max(read_ticks(), mark_ + 1);
  if (latest_ != nullptr) latest_->nanoseconds += now - mark_;
  const double rate = nanoseconds / static_cast<double>(now - start_ticks_);
  const auto convert = [rate](uint64_t ticks) {
    return static_cast<int64_t>(rate * static_cast<double>(static_cast<int64_t>(ticks)));
  };
  total_ = convert(now - origin_);
  for (Entry& entry : entries_) {
    for (StepTiming& step : entry.timings) {
      step.start = convert(step.start);
      step.nanoseconds = convert(step.nanoseconds);
      step.waiting_nanoseconds = std::min(step.waiting_nanoseconds, step.nanoseconds);
    }
  }
}

std::span<StepTiming> Recorder::enter(const std::shared_ptr<PlanOutline>& outline) {
  auto found = positions_.find(outline.get());
  if (found == positions_.end()) {
    entries_.push_back({outline, std::vector<StepTiming>(outline->steps.size())});
    found = positions_.emplace(outline.get(), entries_.size() - 1).first;
  }
  return entries_[found->second].timings;
}

}  // namespace keel::core
