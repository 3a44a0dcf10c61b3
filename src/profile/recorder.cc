#include "src/profile/recorder.h"

namespace keel::core {

void Recorder::start() {
  entries_.clear();
  positions_.clear();
  subgraphs_.clear();
  latest_ = nullptr;
  origin_ = mark_ = monotonic_nanoseconds();
}

void Recorder::stop() {
  const uint64_t now = monotonic_nanoseconds();
  if (latest_ != nullptr) latest_->nanoseconds += now - mark_;
  total_ = now - origin_;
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
