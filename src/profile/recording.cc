#include "src/profile/recording.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <string_view>
#include <tuple>

namespace keel::core {
namespace {

constexpr double kMsPerNanosecond = 1e-6;

using StepKey = std::tuple<int32_t, int32_t, std::string_view>;

StepKey key_of(std::span<const keel_id> operators, std::string_view kernel) {
  const keel_id first = operators.empty() ? keel_id{-1, -1} : operators[0];
  return {first.subgraph, first.index, kernel};
}

std::vector<std::string> describe_all(const keel_tensor* tensors, size_t count) {
  std::vector<std::string> described(count);
  std::transform(tensors, tensors + count, described.begin(), describe_type_and_shape);
  return described;
}

Recording::Step make_step(const keel_step_info& step) {
  return {.kernel = step.kernel,
          .backend = step.backend,
          .reason = step.reason,
          .partition = step.partition,
          .operators = {step.operators, step.operators + step.operator_count},
          .inputs = describe_all(step.inputs, step.input_count),
          .outputs = describe_all(step.outputs, step.output_count)};
}

}  // namespace

Recording::Recording(const ModelDescription& description)
    : description_(description), fates_(description.operator_count()) {}

void Recording::add(const Profile& profile, RunConditions conditions) {
  if (run_count() > 0) require_like_earlier_runs(conditions);
  std::vector<Step> added;
  const std::vector<size_t> positions = match_steps(profile, added);
  for (const size_t position : positions) {
    Step& step = position < steps_.size() ? steps_[position] : added[position - steps_.size()];
    step.elapsed.reserve_one();
    step.on_cpu.reserve_one();
  }
  runs_.reserve_one();
  outside_steps_.reserve_one();
  steps_.reserve(steps_.size() + added.size());
  if (const keel_profile_info info = profile.info(); run_count() == 0)
    allocations_.assign(info.allocations, info.allocations + info.allocation_count);

  // Nothing can fail from here on.
  std::ranges::move(added, std::back_inserter(steps_));
  for (size_t i = 0; i < conditions_.inputs.size(); ++i) {
    double& share = conditions.inputs[i].padding_share;
    share = (share + conditions_.inputs[i].padding_share * run_count()) / (run_count() + 1);
  }
  conditions_ = std::move(conditions);
  count(profile, positions);
}

void Recording::require_like_earlier_runs(const RunConditions& conditions) const {
  require_argument(conditions.threads == conditions_.threads, "the run had ", conditions.threads,
                   " threads, and the recording's earlier runs had ", conditions_.threads);
  require_argument(conditions.precision == conditions_.precision,
                   "the run had another precision than the recording's earlier runs");
  const auto is_same = [](const ObservedInput& a, const ObservedInput& b) {
    return a.id.subgraph == b.id.subgraph && a.id.index == b.id.index;
  };
  require_argument(std::ranges::equal(conditions.inputs, conditions_.inputs, is_same),
                   "the run was of another signature than the recording's earlier runs");
}

std::vector<size_t> Recording::match_steps(const Profile& profile, std::vector<Step>& added) const {
  std::multimap<StepKey, size_t> unmatched;
  for (size_t i = 0; i < steps_.size(); ++i) {
    unmatched.emplace(key_of(steps_[i].operators, steps_[i].kernel), i);
  }
  std::vector<size_t> positions(profile.info().step_count);
  for (size_t i = 0; i < positions.size(); ++i) {
    const keel_step_info step = profile.step(i);
    const StepKey key = key_of({step.operators, step.operator_count}, step.kernel);
    if (const auto found = unmatched.lower_bound(key);
        found != unmatched.end() && found->first == key) {
      positions[i] = found->second;
      unmatched.erase(found);
    } else {
      positions[i] = steps_.size() + added.size();
      added.push_back(make_step(step));
    }
  }
  return positions;
}

void Recording::count(const Profile& profile, std::span<const size_t> positions) {
  const keel_profile_info info = profile.info();
  for (const auto& [id, fate] : std::span(info.operators, info.operator_count)) {
    std::optional<keel_fate>& known = fates_[static_cast<size_t>(description_.origin(id))];
    known = std::min(known.value_or(fate), fate);
  }
  double outside = info.nanoseconds * kMsPerNanosecond;
  for (size_t i = 0; i < positions.size(); ++i) {
    const keel_step_info measured = profile.step(i);
    Step& step = steps_[positions[i]];
    const double elapsed = measured.nanoseconds * kMsPerNanosecond;
    // A caller's operator may wait on purpose, for an accelerator for example.
    const double waiting =
        step.backend == "custom" ? 0 : profile.waiting_nanoseconds(i) * kMsPerNanosecond;
    step.elapsed.add(elapsed);
    step.on_cpu.add(elapsed - waiting);
    step.executions += measured.executions;
    step.flops += measured.flops;
    step.bytes += measured.bytes;
    waiting_ += waiting;
    outside -= elapsed;
  }
  runs_.add(info.nanoseconds * kMsPerNanosecond);
  outside_steps_.add(std::max(outside, 0.0));
}

}  // namespace keel::core
