#include "src/tools/report/profile/setting_findings.h"

#include <algorithm>
#include <utility>

#include "src/tools/common/text.h"
#include "src/tools/report/module_names.h"

namespace keel::tools {
namespace {

constexpr double kLeastFlops = 1e7;  // Under this, a run is too short for a setting to matter.
constexpr double kLeastShare = 0.25;
constexpr double kLeastPadding = 0.1;
constexpr double kLeastSpeedup = 1.1;
constexpr size_t kMostThreads = 4;

// Those of the report's steps that meet a condition.
struct Selection {
  std::vector<size_t> steps;
  double ms = 0;
  double flops = 0;
};

template <typename Condition>
Selection select_steps(const ProfileReport& report, Condition condition) {
  Selection selection;
  for (size_t i = 0; i < report.steps.size(); ++i) {
    if (!condition(report.steps[i])) continue;
    selection.steps.push_back(i);
    selection.ms += report.steps[i].ms;
    selection.flops += report.steps[i].work().flops;
  }
  return selection;
}

bool is_substantial(const ProfileReport& report, const Selection& selection) {
  return selection.flops >= kLeastFlops && report.share(selection.ms) >= kLeastShare;
}

// The reference kernels ignore settings.
bool is_fast(const StepReport& step) { return step.backend != "reference"; }

Selection float_layers(const ProfileReport& report) {
  return select_steps(report, [&](const StepReport& step) {
    const auto has_weights = [&](size_t op) {
      const std::string& type = report.operators[op].type;
      return is_layer_with_weights(type) || type.ends_with("LSTM") || type == "BATCH_MATMUL";
    };
    return is_fast(step) && !step.is_integer && !step.outputs.empty() &&
           step.outputs[0].starts_with("float32") &&
           std::ranges::any_of(step.operators, has_weights);
  });
}

Selection xnnpack_steps(const ProfileReport& report) {
  return select_steps(report, [](const StepReport& step) { return step.backend == "xnnpack"; });
}

std::vector<std::string> lower_precisions(const DeviceReport& device) {
  const auto has = [&](std::string_view feature) {
    return std::ranges::count(device.features, feature) > 0;
  };
  std::vector<std::string> names{"dynamic-int8"};
  if (has("fp16")) names.emplace_back("float16");
  if (has("bf16") || has("avx512-bf16")) names.emplace_back("bfloat16");
  return names;
}

const InputReport* skippable_mask(const ProfileReport& report) {
  const PaddingReport& padding = report.padding;
  const bool is_skippable = padding.state == KEEL_PADDING_NEEDS_OPTION && padding.mask_input;
  return is_skippable ? &report.inputs[*padding.mask_input] : nullptr;
}

std::string describe_padding(const InputReport& input) {
  return fmt::format("{:.0f}% of the {} positions of '{}' are padding", 100 * input.padding_share,
                     input.length, shortened(input.name, 60));
}

// Each of the next four gives the most that the setting could save.
Finding advise_precision(const ProfileReport& report, const SettingTrial& setting) {
  Selection layers = float_layers(report);
  const double bits = setting.value == "dynamic-int8" ? 8 : 16;
  std::string message = fmt::format("Layers in float32 take {} of the time.",
                                    format_percent(report.share(layers.ms)));
  if (setting.error) {
    message += fmt::format(" In {}, the outputs for these inputs change by {:.2g}%.", setting.value,
                           std::min(100 * *setting.error, 99.0));
  }
  return {.kind = "precision",
          .message = message,
          .action = fmt::format("Run with --precision {}, and check the accuracy on your data.",
                                setting.value),
          .ms = layers.ms * (1 - bits / 32),
          .steps = std::move(layers.steps)};
}

Finding advise_skipping(const ProfileReport& report, const InputReport& mask) {
  return {.kind = "padding",
          .message = describe_padding(mask) + ", and every layer computes them.",
          .action = fmt::format("If you ignore the results at padded positions, run with "
                                "--skip-padding {}. The others stay the same.",
                                report.padding.mask_input.value_or(0)),
          .ms = report.total_ms * mask.padding_share};
}

Finding advise_threads(const ProfileReport& report, const SettingTrial& setting) {
  const size_t threads = std::min(report.device.fast_cores, kMostThreads);
  return {.kind = "more_threads",
          .message = fmt::format("The model runs on one thread, and the device has {} fast cores.",
                                 report.device.fast_cores),
          .action = fmt::format("Run with --threads {}, if the app can spare them.", setting.value),
          .ms = report.total_ms * (1 - 1.0 / threads)};
}

Finding advise_kernels(const ProfileReport& report) {
  Selection steps = xnnpack_steps(report);
  return {.kind = "kernels",
          .message = fmt::format("XNNPACK takes {} of the time, and Keel's own kernels are faster.",
                                 format_percent(report.share(steps.ms))),
          .action = "Run with --kernels keel.",
          .steps = std::move(steps.steps)};
}

Finding advise(const ProfileReport& report, const SettingTrial& setting) {
  if (setting.flag == kPrecisionFlag) return advise_precision(report, setting);
  if (setting.flag == kThreadsFlag) return advise_threads(report, setting);
  if (setting.flag == kKernelsFlag) return advise_kernels(report);
  return advise_skipping(report, *skippable_mask(report));
}

void apply_trial(Finding& finding, const ProfileReport& report, const SettingTrial& trial) {
  constexpr double kMostTolerableError = 0.1;
  finding.ms = report.total_ms * (1 - 1 / trial.speedup);
  if (trial.error.value_or(0) <= kMostTolerableError) {
    finding.speedup = trial.speedup;
    return;
  }
  finding.flags.clear();
  finding.action =
      "That is too much. Let 'keel tune --max-error' lower only the layers that bear it.";
}

void find_flags(const ProfileReport& report, std::vector<Finding>& findings) {
  bool has_precision = false;
  for (const SettingTrial& setting : promising_settings(report)) {
    const auto trial = std::ranges::find_if(report.trials, [&](const SettingTrial& each) {
      return each.flag == setting.flag && each.value == setting.value;
    });
    const bool was_tried = trial != report.trials.end();
    if (was_tried && trial->speedup < kLeastSpeedup) continue;
    // Without measurements, there is nothing to choose a second precision by.
    if (setting.flag == kPrecisionFlag && std::exchange(has_precision, true) && !was_tried)
      continue;
    Finding& finding = findings.emplace_back(advise(report, was_tried ? *trial : setting));
    finding.flags = {setting.flag, setting.value};
    if (was_tried) apply_trial(finding, report, *trial);
  }
}

// Made-up inputs have no padding, and real ones of such a model usually do.
void find_unused_skipping(const ProfileReport& report, std::vector<Finding>& findings) {
  const InputReport* mask = skippable_mask(report);
  if (mask == nullptr || mask->padding_share >= kLeastPadding) return;
  Finding& finding = findings.emplace_back(advise_skipping(report, *mask));
  finding.message = fmt::format(
      "These inputs fill the {} positions of the mask '{}'. Shorter ones would take as long.",
      mask->length, shortened(mask->name, 60));
  finding.ms = 0;
  finding.gain = "the padded share";
}

void find_oversized_input(const ProfileReport& report, std::vector<Finding>& findings) {
  constexpr int64_t kShortestSequence = 32;
  const PaddingReport& padding = report.padding;
  if (padding.state == KEEL_PADDING_SKIPPED || skippable_mask(report) != nullptr) return;
  const InputReport* tightest = nullptr;
  for (const InputReport& input : report.inputs) {
    if (input.length < kShortestSequence || input.padding_share == 0) continue;
    if (tightest == nullptr || input.padding_share < tightest->padding_share) tightest = &input;
  }
  if (tightest == nullptr || tightest->padding_share < kLeastShare) return;
  const bool is_blocked = padding.state == KEEL_PADDING_BLOCKED;
  findings.push_back(
      {.kind = "fixed_size",
       .message = describe_padding(*tightest) +
                  (is_blocked ? ", which Keel cannot skip: " + padding.reason + "." : "."),
       .action = tightest->is_length_fixed
                     ? "The length was fixed at export. Export a shorter one, a signature for each "
                       "of a few lengths, or a dynamic axis."
                     : "The length may vary: resize the input to the real length for each run.",
       .ms = report.total_ms * tightest->padding_share});
}

void find_missing_cache(const ProfileReport& report, std::vector<Finding>& findings) {
  constexpr size_t kLeastBytes = size_t{16} << 20;
  const size_t bytes = report.memory.weight_bytes;
  if (report.has_cache_folder.value_or(true) || bytes < kLeastBytes) return;
  findings.push_back(
      {.kind = "cache_folder",
       .message = fmt::format("Each launch packs {} of weights anew, into memory that the system "
                              "cannot reclaim.",
                              format_bytes(bytes)),
       .action = "Give a cache folder with --cache-dir, so that later launches map them.",
       .gain = report.prepare_ms
                   ? fmt::format("up to {} a launch", format_duration(*report.prepare_ms))
                   : fmt::format("{} of memory", format_bytes(bytes))});
}

}  // namespace

std::vector<SettingTrial> promising_settings(const ProfileReport& report) {
  std::vector<SettingTrial> settings;
  const auto add = [&](std::string_view flag, std::string value) {
    settings.push_back({std::string(flag), std::move(value)});
  };
  if (report.precision == "full" && is_substantial(report, float_layers(report))) {
    for (std::string& name : lower_precisions(report.device)) add(kPrecisionFlag, std::move(name));
  }
  if (const InputReport* mask = skippable_mask(report);
      mask != nullptr && mask->padding_share >= kLeastPadding) {
    add(kSkipPaddingFlag, std::to_string(report.padding.mask_input.value_or(0)));
  }
  if (report.threads == 1 && report.device.fast_cores > 1 &&
      is_substantial(report, select_steps(report, is_fast))) {
    add(kThreadsFlag, std::to_string(std::min(report.device.fast_cores, kMostThreads)));
  }
  if (is_substantial(report, xnnpack_steps(report))) add(kKernelsFlag, "keel");
  return settings;
}

std::vector<Finding> find_better_settings(const ProfileReport& report) {
  std::vector<Finding> findings;
  find_flags(report, findings);
  find_unused_skipping(report, findings);
  find_oversized_input(report, findings);
  find_missing_cache(report, findings);
  return findings;
}

}  // namespace keel::tools
