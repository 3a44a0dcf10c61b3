#include "src/tools/report/profile/groups.h"

#include <algorithm>
#include <functional>
#include <map>

#include "src/tools/common/text.h"
#include "src/tools/report/profile/modules.h"

namespace keel::tools {
namespace {

template <typename Group>
void sort_slowest_first(std::vector<Group>& groups) {
  std::stable_sort(groups.begin(), groups.end(),
                   [](const Group& a, const Group& b) { return a.ms > b.ms; });
}

// "CONV_2D+RELU", or "3xMUL+ADD".
std::string operator_types(const ProfileReport& report, const StepReport& step) {
  std::vector<std::pair<std::string_view, size_t>> counts;
  std::map<std::string_view, size_t> positions;
  for (const size_t each : step.operators) {
    const std::string_view type = report.operators[each].type;
    const auto [entry, is_new] = positions.try_emplace(type, counts.size());
    if (is_new) counts.emplace_back(type, 0);
    ++counts[entry->second].second;
  }
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [type, count] : counts) {
    parts.push_back(count == 1 ? std::string(type) : fmt::format("{}x{}", count, type));
  }
  return join(parts, "+");
}

std::vector<StepGroup> group_steps(const ProfileReport& report) {
  std::vector<StepGroup> groups;
  std::map<std::string, size_t> positions;
  for (size_t i = 0; i < report.steps.size(); ++i) {
    const StepReport& step = report.steps[i];
    std::string types = operator_types(report, step);
    const std::string key = fmt::format("{}|{}|{}|{}|{}", step.backend, step.kernel, types,
                                        join(step.inputs, ""), join(step.outputs, ""));
    const auto [entry, is_new] = positions.try_emplace(key, groups.size());
    if (is_new) groups.push_back({.operator_types = std::move(types)});
    StepGroup& group = groups[entry->second];
    group.steps.push_back(i);
    group.ms += step.ms;
    group.work = {group.work.flops + step.work().flops, group.work.bytes + step.work().bytes,
                  step.is_integer};
  }
  sort_slowest_first(groups);
  return groups;
}

// Counts the operators that took part in a step.
std::vector<OperatorGroup> group_operators(
    const ProfileReport& report, const std::function<std::string(const OperatorReport&)>& name_of) {
  std::vector<OperatorGroup> groups;
  std::map<std::string, size_t> positions;
  for (const OperatorReport& op : report.operators) {
    if (op.fate != KEEL_FATE_RUN && op.fate != KEEL_FATE_FUSED) continue;
    const auto [entry, is_new] = positions.try_emplace(name_of(op), groups.size());
    if (is_new) groups.push_back({.name = entry->first});
    ++groups[entry->second].count;
    groups[entry->second].ms += op.ms;
  }
  sort_slowest_first(groups);
  return groups;
}

// The path of the operator's module, cut to `depth` parts.
std::string scope_of(const ProfileReport& report, const OperatorReport& op, size_t depth) {
  const ModuleReport* module = &report.modules[op.module];
  while (module->depth > depth) module = &report.modules[module->parent];
  return module->depth == 0 ? "(top level)" : module->path;
}

std::vector<OperatorGroup> group_by_scope(const ProfileReport& report, size_t depth) {
  const auto at_depth = [&](size_t folders) {
    return group_operators(report, [&](const auto& op) { return scope_of(report, op, folders); });
  };
  if (depth > 0) return at_depth(depth);
  // Go deeper while one scope holds most of the time, and so says nothing.
  constexpr size_t kDeepest = 8;
  std::vector<OperatorGroup> groups = at_depth(1);
  for (depth = 2; depth <= kDeepest && !groups.empty() && report.share(groups[0].ms) > 0.6;
       ++depth) {
    groups = at_depth(depth);
  }
  return groups;
}

}  // namespace

void add_groups(ProfileReport& report, size_t scope_depth) {
  add_modules(report);
  report.step_groups = group_steps(report);
  report.by_type = group_operators(report, [](const OperatorReport& op) { return op.type; });
  report.by_scope = group_by_scope(report, scope_depth);
  report.is_scope_depth_given = scope_depth > 0;
}

}  // namespace keel::tools
