#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <unordered_map>
#include <vector>

#include "base/function_ref.h"
#include "src/runtime/control/stage_plan.h"

namespace keel::core {

// The recent plans of one stage. A subgraph's callers may each pass their own weights and shapes,
// so each has a list of its own, and cannot evict the plans of another.
class PlanCache {
 public:
  struct Caller {
    uint64_t call_path;  // These two are the executor's.
    uint64_t run;
    bool is_profiled;
  };

  // A plan that fits what the slots hold now.
  StagePlan& find_or_create(Caller caller, FunctionRef<std::shared_ptr<StagePlan>()> create);

  // The one that was used last, or null.
  const StagePlan* latest() const { return recent_.empty() ? nullptr : recent_[0].plan.get(); }

  void add_memory_usage(keel_memory_usage& usage) const;

 private:
  struct Entry {
    std::shared_ptr<StagePlan> plan;
    uint64_t last_run;
  };
  using Plans = std::vector<Entry>;  // The most recently used first.

  const std::shared_ptr<StagePlan>& find_or_add(Plans& plans, Caller caller,
                                                FunctionRef<std::shared_ptr<StagePlan>()> create);
  void make_room(Plans& plans, const StagePlan& next, uint64_t run);

  Plans recent_;  // Of any caller, so that those that pass the same share a plan.
  std::unordered_map<uint64_t, Plans> by_call_path_;
  size_t extra_plans_ = 0;  // By how many the lists have grown past their usual length.
};

}  // namespace keel::core
