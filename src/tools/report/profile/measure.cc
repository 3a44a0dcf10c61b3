#include "src/tools/report/profile/measure.h"

#include <algorithm>

#include "keel/recording.hpp"
#include "src/tools/report/cpu_stopwatch.h"
#include "src/tools/report/profile/findings.h"
#include "src/tools/report/profile/groups.h"
#include "src/tools/report/profile/saved.h"
#include "src/tools/report/profile/trials.h"

namespace keel::tools {
namespace {

// As an app would, so that the report of a saved profile is the same.
ProfileReport record(Session& session, const Schedule& schedule, const std::string& settings) {
  Recording recording(session.model(),
                      {.model_name = session.path().c_str(), .settings = settings.c_str()});
  for (const Stopwatch stopwatch; schedule.wants_more(recording.run_count(), stopwatch);) {
    session.run(/*profile=*/true);
    recording.add(session.runner());
  }
  return parse_profile(recording.json());
}

// A few runs of the same inputs on one thread, which show what the other threads are worth.
ProfileReport record_on_one_thread(const Session& session, Schedule schedule, size_t runs) {
  schedule.runs = std::min<size_t>(runs, 10);
  schedule.min_seconds = 0;
  SessionOptions options = session.options();
  options.threads = 1;
  auto [alone, caches] = session_like(session, options);
  alone.run();
  return record(alone, schedule, "");
}

}  // namespace

double time_preparation(Session& session, const BoundCaches& caches) {
  const CpuStopwatch stopwatch;
  caches.bind(session.runner());
  session.runner().prepare();
  return stopwatch.milliseconds();
}

ProfileReport measure_profile(Session& session, const ProfileOptions& options) {
  ProfileReport report = record(session, options.schedule, options.settings);
  report.prepare_ms = options.prepare_ms;
  add_groups(report, options.scope_depth);
  std::optional<ProfileReport> one_thread;
  if (!options.is_quick) {
    const keel_memory_usage& memory = report.memory;
    report.roofline = measure_roofline(
        report.threads, memory.weight_bytes + memory.workspace_bytes + memory.tensor_bytes);
    if (report.threads > 1)
      one_thread = record_on_one_thread(session, options.schedule, report.runs);
    report.trials = try_settings(session, report);
  }
  add_findings(report, one_thread);
  return report;
}

}  // namespace keel::tools
