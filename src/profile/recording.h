#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "src/profile/observed_input.h"
#include "src/profile/profile.h"
#include "src/profile/samples.h"

namespace keel::core {

struct RunConditions {
  size_t threads = 1;
  keel_precision precision = KEEL_PRECISION_FULL;
  keel_memory_usage memory{};
  bool has_cache_folder = false;
  std::vector<ObservedInput> inputs;
};

// The profiles of many runs. Runs may take different branches, so a step is known by its first
// operator and its kernel. Times are in milliseconds.
class Recording {
 public:
  struct Step {
    std::string kernel;
    std::string backend;
    std::string reason;
    int32_t partition = -1;
    std::vector<keel_id> operators;
    std::vector<std::string> inputs;  // As in the first run that had the step.
    std::vector<std::string> outputs;
    // Sums over the runs that had it.
    double executions = 0;
    double flops = 0;
    double bytes = 0;
    Samples elapsed;
    Samples on_cpu;  // Without the time in which the system ran other threads.
  };

  explicit Recording(const ModelDescription& description);

  // If it throws, nothing has changed.
  void add(const Profile& profile, RunConditions conditions);

  size_t run_count() const { return runs_.count(); }
  const Samples& runs() const { return runs_; }
  const Samples& outside_steps() const { return outside_steps_; }
  // The share of all the runs' time in which the calling thread had no CPU.
  double waiting_share() const { return runs_.sum() > 0 ? waiting_ / runs_.sum() : 0; }
  // Those of the latest run, but each input's padding is the mean of all runs.
  const RunConditions& conditions() const { return conditions_; }
  std::span<const Step> steps() const { return steps_; }
  // The one that meant the most work in any run. Nothing if the operator's subgraph never ran.
  std::optional<keel_fate> fate(Origin origin) const { return fates_[static_cast<size_t>(origin)]; }
  // Those of the first run.
  std::span<const keel_allocation> allocations() const { return allocations_; }

 private:
  void require_like_earlier_runs(const RunConditions& conditions) const;
  // The position that each of the profile's steps has in steps_, once `added` is appended to it.
  std::vector<size_t> match_steps(const Profile& profile, std::vector<Step>& added) const;
  void count(const Profile& profile, std::span<const size_t> positions);

  const ModelDescription& description_;
  RunConditions conditions_;
  std::vector<Step> steps_;
  std::vector<std::optional<keel_fate>> fates_;  // By origin.
  std::vector<keel_allocation> allocations_;
  Samples runs_;
  Samples outside_steps_;
  double waiting_ = 0;
};

}  // namespace keel::core
