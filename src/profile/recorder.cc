#include "src/profile/recorder.h"

namespace keel::core {

void Recorder::start() {
  entries_.clear();
  positions_.clear();
  subgraphs_.clear();
  latest_ = nullptr;
  start_nanoseconds_ = monotonic_nanoseconds();
  start_ticks_ = origin_ = mark_ = read_ticks();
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
