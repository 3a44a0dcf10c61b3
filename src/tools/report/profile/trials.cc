#include "src/tools/report/profile/trials.h"

#include <algorithm>
#include <cmath>

#include "src/tools/common/text.h"
#include "src/tools/io/numbers.h"
#include "src/tools/report/cpu_stopwatch.h"
#include "src/tools/report/profile/setting_findings.h"

namespace keel::tools {
namespace {

SessionOptions with_setting(SessionOptions options, const SettingTrial& setting) {
  if (setting.flag == kThreadsFlag) options.threads = std::stoi(setting.value);
  if (setting.flag == kKernelsFlag) options.kernels = KEEL_KERNELS_KEEL;
  if (setting.flag == kSkipPaddingFlag) options.skip_padding = setting.value;
  for (const keel_precision each :
       {KEEL_PRECISION_BFLOAT16, KEEL_PRECISION_DYNAMIC_INT8, KEEL_PRECISION_FLOAT16}) {
    if (setting.flag == kPrecisionFlag && setting.value == precision_name(each))
      options.precision = each;
  }
  return options;
}

// 1 stands for any difference that is as large as the output itself.
double relative_error(const Runner& expected, const Runner& actual) {
  double largest = 0;
  for (size_t i = 0; i < expected.output_count(); ++i) {
    const std::vector<double> wanted = real_values(expected.output(i), expected.output_info(i));
    const std::vector<double> found = real_values(actual.output(i), actual.output_info(i));
    if (wanted.size() != found.size()) return 1;
    double error_energy = 0;
    double energy = 0;
    for (size_t k = 0; k < wanted.size(); ++k) {
      if (!std::isfinite(wanted[k])) continue;
      error_energy += (found[k] - wanted[k]) * (found[k] - wanted[k]);
      energy += wanted[k] * wanted[k];
    }
    if (error_energy == 0) continue;
    largest = std::max(largest, error_energy < energy ? std::sqrt(error_energy / energy) : 1);
  }
  return largest;
}

// The two take turns, so that both meet the same machine, and each counts with its fastest run.
double race(Session& baseline, Session& candidate, bool is_busy) {
  constexpr size_t kLeastRounds = 2;
  constexpr size_t kMostRounds = 20;
  constexpr double kBudgetMs = 500;
  const auto time_run = [&](Session& session) {
    const CpuStopwatch on_cpu;
    const double elapsed_ms = session.run();
    return is_busy ? on_cpu.milliseconds() : elapsed_ms;
  };
  double baseline_ms = INFINITY;
  double candidate_ms = INFINITY;
  const CpuStopwatch spent;
  for (size_t round = 0;
       round < kLeastRounds || (round < kMostRounds && spent.milliseconds() < kBudgetMs); ++round) {
    baseline_ms = std::min(baseline_ms, time_run(baseline));
    candidate_ms = std::min(candidate_ms, time_run(candidate));
  }
  return baseline_ms / candidate_ms;
}

void measure(SettingTrial& trial, const Session& session, Session& baseline, bool is_busy) {
  auto [candidate, caches] = session_like(session, with_setting(session.options(), trial));
  candidate.run();
  if (trial.flag == kPrecisionFlag) {
    baseline.runner().reset();
    baseline.run();
    trial.error = relative_error(baseline.runner(), candidate.runner());
  }
  trial.speedup = race(baseline, candidate, is_busy);
}

}  // namespace

TrialSession session_like(const Session& session, const SessionOptions& options) {
  // Weights that are packed for a mere trial must not crowd the user's cache folder.
  SessionOptions uncached = options;
  uncached.cache_dir.reset();
  const SessionOptions& before = session.options();
  const bool packs_anew =
      options.precision != before.precision || options.kernels != before.kernels;
  Session like(options.cache_dir && packs_anew ? open_model(uncached) : session.model(), options,
               session.observer());
  std::vector<Array> inputs;
  inputs.reserve(session.runner().input_count());
  for (size_t i = 0; i < session.runner().input_count(); ++i)
    inputs.emplace_back(session.runner().input(i));
  BoundCaches caches(like, std::move(inputs));
  caches.bind(like.runner());
  return {std::move(like), std::move(caches)};
}

std::vector<SettingTrial> try_settings(const Session& session, const ProfileReport& report) {
  constexpr double kLongestRunMs = 2000;
  std::vector<SettingTrial> settings = promising_settings(report);
  // More threads cannot show their worth on a machine that has no core to spare.
  std::erase_if(settings, [&](const SettingTrial& each) {
    return (each.flag == kThreadsFlag && report.was_busy) ||
           (each.flag == kKernelsFlag && session.options().kernels != KEEL_KERNELS_AUTO);
  });
  if (settings.empty() || report.total_ms > kLongestRunMs) return {};
  auto [baseline, caches] = session_like(session, session.options());
  std::vector<SettingTrial> trials;
  for (SettingTrial& trial : settings) {
    try {
      measure(trial, session, baseline, report.was_busy);
      trials.push_back(std::move(trial));
    } catch (const Error& error) {
      if (error.status() == KEEL_CANCELLED) throw;
      session.observer().note(
          fmt::format("{} {} could not be tried: {}", trial.flag, trial.value, error.what()));
    }
  }
  return trials;
}

}  // namespace keel::tools
