#include "src/runtime/control/plan_cache.h"

#include <algorithm>
#include <unordered_set>

namespace keel::core {
namespace {

constexpr size_t kPlansPerList = 8;
// Calls that nest can have exponentially many paths. Those past this number share one list.
constexpr size_t kMostCallPaths = size_t{1} << 14;
constexpr size_t kMostExtraPlans = 512;

// Whether a plan holds so little that hundreds of its kind can be kept.
bool is_tiny(const StagePlan& plan) {
  constexpr size_t kMostNodes = 8;
  constexpr size_t kMostConstantBytes = 1024;
  const Graph& graph = plan.plan().graph();
  return graph.nodes.size() <= kMostNodes &&
         std::ranges::none_of(graph.values, [](const Value& value) {
           return value.is_constant() && value.bytes() > kMostConstantBytes;
         });
}

}  // namespace

StagePlan& PlanCache::find_or_create(Caller caller,
                                     FunctionRef<std::shared_ptr<StagePlan>()> create) {
  const bool has_own_list = caller.call_path != 0 && (by_call_path_.size() < kMostCallPaths ||
                                                      by_call_path_.contains(caller.call_path));
  if (!has_own_list) return *find_or_add(recent_, caller, create);
  return *find_or_add(by_call_path_[caller.call_path], caller,
                      [&] { return find_or_add(recent_, caller, create); });
}

const std::shared_ptr<StagePlan>& PlanCache::find_or_add(
    Plans& plans, Caller caller, FunctionRef<std::shared_ptr<StagePlan>()> create) {
  auto found = std::ranges::find_if(plans, [&](const Entry& entry) {
    const StagePlan& plan = *entry.plan;
    return plan.plan().serves(caller.is_profiled) && plan.fits() && !plan.plan().lost_partitions();
  });
  if (found == plans.end()) {
    auto plan = create();
    const auto extra = [&] { return std::max(plans.size(), kPlansPerList) - kPlansPerList; };
    extra_plans_ -= extra();
    std::erase_if(plans, [](const Entry& old) { return old.plan->plan().lost_partitions(); });
    make_room(plans, *plan, caller.run);
    plans.push_back({std::move(plan)});
    extra_plans_ += extra();
    found = plans.end() - 1;
  }
  found->last_run = caller.run;
  std::rotate(plans.begin(), found, found + 1);
  return plans.front().plan;
}

// A loop that grows a tensor meets a new shape in each turn, and the same ones in the next run. So
// a caller's list grows rather than lose a plan of this very run, if the new one is tiny.
void PlanCache::make_room(Plans& plans, const StagePlan& next, uint64_t run) {
  if (plans.size() < kPlansPerList) return;
  if (&plans == &recent_ || !is_tiny(next)) {
    plans.resize(kPlansPerList - 1);
  } else if (plans.back().last_run != run ||
             extra_plans_ + plans.size() >= kPlansPerList + kMostExtraPlans) {
    plans.pop_back();
  }
}

void PlanCache::add_memory_usage(keel_memory_usage& usage) const {
  std::unordered_set<const StagePlan*> counted;
  const auto count = [&](const Plans& plans) {
    for (const auto& [plan, last_run] : plans) {
      if (!counted.insert(plan.get()).second) continue;
      usage.plan_bytes += plan->plan().bytes();
      if (plan->padding() != nullptr) usage.plan_bytes += plan->padding()->bytes();
    }
  };
  count(recent_);
  for (const auto& [call_path, plans] : by_call_path_) count(plans);
}

}  // namespace keel::core
