#include "src/tools/report/profile/findings.h"

#include <algorithm>
#include <map>

#include "src/tools/common/names.h"
#include "src/tools/common/text.h"
#include "src/tools/report/profile/setting_findings.h"

namespace keel::tools {
namespace {

// Less of the total than this is not worth the reader's attention.
constexpr double kLeastShare = 0.02;

// "CONV_2D (operator 7)", or "CONV_2D (operator 7 and 3 like it)".
std::string name_steps(const ProfileReport& report, std::string_view types,
                       const std::vector<size_t>& steps) {
  const StepReport& first = report.steps[steps[0]];
  if (first.operators.empty()) return fmt::format("The step '{}'", first.kernel);
  return fmt::format("{} (operator {}{})", shortened(types, 60),
                     format_id(report.operators[first.operators[0]].id),
                     steps.size() == 1 ? "" : fmt::format(" and {} like it", steps.size() - 1));
}

void include(Finding& finding, const StepGroup& group) {
  finding.ms += group.ms;
  finding.steps.insert(finding.steps.end(), group.steps.begin(), group.steps.end());
}

void find_reference_kernels(ProfileReport& report) {
  std::map<std::string, Finding> by_types;
  for (const StepGroup& group : report.step_groups) {
    if (report.steps[group.steps[0]].backend != "reference") continue;
    include(by_types[group.operator_types], group);
  }
  for (auto& [types, finding] : by_types) {
    const std::string& reason = report.steps[finding.steps[0]].reason;
    finding.kind = "reference_kernel";
    finding.message =
        fmt::format("{} runs on a plain reference kernel{}{}.",
                    name_steps(report, types, finding.steps), reason.empty() ? "" : ": ", reason);
    finding.action = reason == "reference kernels were asked for"
                         ? "Run without --kernels reference."
                         : "Export it with types and shapes that avoid this cause, or do its work "
                           "outside the model.";
    report.findings.push_back(std::move(finding));
  }
}

// Steps that compute nothing new, because all their operators are of the given types.
void find_conversions(ProfileReport& report, std::initializer_list<std::string_view> types,
                      std::string_view what, const char* action) {
  Finding finding{.kind = "conversions", .action = action};
  for (const StepGroup& group : report.step_groups) {
    const std::vector<size_t>& operators = report.steps[group.steps[0]].operators;
    const auto converts = [&](size_t op) {
      return std::find(types.begin(), types.end(), report.operators[op].type) != types.end();
    };
    if (!operators.empty() && std::all_of(operators.begin(), operators.end(), converts)) {
      include(finding, group);
    }
  }
  finding.message = fmt::format(
      "{} nothing but {}.",
      counted(finding.steps.size(), "step") + (finding.steps.size() == 1 ? " does" : " do"), what);
  report.findings.push_back(std::move(finding));
}

const char* action_under_roofline(bool is_too_small, bool is_memory_bound) {
  if (is_too_small)
    return "Give each step more work: batch the inputs, or export a loop as one fused operator.";
  if (is_memory_bound)
    return "It computes little for each byte. Export narrower types, or a cheaper function.";
  return "Let 'keel tune' try other kernels and tiles for this shape.";
}

void find_steps_under_roofline(ProfileReport& report) {
  constexpr double kFarUnder = 0.2;
  constexpr double kOverheadMs = 0.002;  // In a shorter step, starting is most of the work.
  constexpr size_t kMostFindings = 3;
  size_t found = 0;
  for (const StepGroup& group : report.step_groups) {
    const StepReport& step = report.steps[group.steps[0]];
    const bool is_tuned =
        step.backend != "reference" && step.backend != "control" && step.backend != "custom";
    const double least_ms = report.roofline->least_ms(group.work);
    if (!is_tuned || least_ms == 0 || least_ms >= kFarUnder * group.ms) continue;
    const double each_ms = group.ms / group.steps.size() / std::max<uint64_t>(step.executions, 1);
    const bool is_memory_bound = least_ms == report.roofline->memory_ms(group.work);
    const bool is_too_small = each_ms < kOverheadMs;
    report.findings.push_back(
        {.kind = "under_roofline",
         .message = fmt::format(
             "{} reaches {} of what this machine's {} allows{}.",
             name_steps(report, group.operator_types, group.steps),
             format_percent(least_ms / group.ms), is_memory_bound ? "memory" : "arithmetic",
             is_too_small ? ": its tensors are too small to keep a core busy" : ""),
         .action = action_under_roofline(is_too_small, is_memory_bound),
         .ms = group.ms - least_ms,
         .steps = group.steps});
    if (++found == kMostFindings) return;
  }
}

void find_idle_threads(ProfileReport& report, const ProfileReport& one_thread) {
  constexpr double kWorthwhileSpeedup = 1.2;
  constexpr double kClearSlowdown = 0.9;
  const double speedup = one_thread.total_ms / report.total_ms;
  if (speedup < kWorthwhileSpeedup) {
    Finding finding{
        .kind = "threads",
        .message = fmt::format("{} threads do not help enough: a run takes {}, and {} on one.",
                               report.threads, format_duration(report.total_ms),
                               format_duration(one_thread.total_ms)),
        .action = "Run with --threads 1, and leave the other cores to the app.",
        .flags = {"--threads", "1"}};
    if (speedup < kClearSlowdown) {
      finding.speedup = 1 / speedup;
      finding.ms = report.total_ms - one_thread.total_ms;
    }
    report.findings.push_back(std::move(finding));
    return;
  }
  if (one_thread.steps.size() != report.steps.size()) return;
  Finding finding{.kind = "threads",
                  .action =
                      "They are too small to divide. For throughput, give each thread a "
                      "runner of its own, with --threads 1."};
  for (size_t i = 0; i < report.steps.size(); ++i) {
    const double alone_ms = one_thread.steps[i].ms;
    if (alone_ms >= kWorthwhileSpeedup * report.steps[i].ms) continue;
    finding.steps.push_back(i);
    finding.ms += report.steps[i].ms - alone_ms / report.threads;
  }
  finding.message =
      fmt::format("{} threads make the model {:.1f} times as fast, but do not help {}.",
                  report.threads, speedup, counted(finding.steps.size(), "step"));
  report.findings.push_back(std::move(finding));
}

// Empty if the gain is not worth the reader's attention.
std::string describe_gain(const ProfileReport& report, const Finding& finding) {
  if (report.share(finding.ms) < kLeastShare) {
    const bool frees_cores = finding.kind == "threads" && !finding.flags.empty();
    return frees_cores ? counted(report.threads - 1, "core") : "";
  }
  if (finding.speedup) return fmt::format("{:.2f}x, measured", *finding.speedup);
  return fmt::format("up to {} ({:.0f}%)", format_duration(finding.ms),
                     100 * std::min(report.share(finding.ms), 1.0));
}

}  // namespace

void add_findings(ProfileReport& report, const std::optional<ProfileReport>& one_thread) {
  find_reference_kernels(report);
  find_conversions(report, {"QUANTIZE", "DEQUANTIZE", "CAST"}, "convert between types",
                   "Export the model with one type from input to output.");
  find_conversions(report, {"TRANSPOSE"}, "change the layout",
                   "Export the model with channels last, which often removes them.");
  if (report.roofline) find_steps_under_roofline(report);
  if (one_thread && !report.was_busy && !one_thread->was_busy)
    find_idle_threads(report, *one_thread);
  std::ranges::move(find_better_settings(report), std::back_inserter(report.findings));
  for (Finding& finding : report.findings) {
    if (finding.gain.empty()) finding.gain = describe_gain(report, finding);
  }
  std::erase_if(report.findings, [](const Finding& each) { return each.gain.empty(); });
  std::ranges::stable_sort(report.findings, std::greater(), [](const Finding& each) {
    return std::pair(each.speedup.has_value(), each.ms);
  });
}

}  // namespace keel::tools
