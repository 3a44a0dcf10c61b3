#include "src/tools/report/benchmark.h"

#include <thread>

#include "base/platform/process.h"
#include "src/tools/common/text.h"
#include "src/tools/report/profile/output.h"

namespace keel::tools {
namespace {

std::vector<double> time_runs(Session& session, const BenchmarkOptions& options) {
  std::vector<double> times;
  for (const Stopwatch stopwatch; options.schedule.wants_more(times.size(), stopwatch);) {
    const double pause_seconds =
        options.runs_per_second > 0
            ? times.size() / options.runs_per_second - stopwatch.milliseconds() / 1e3
            : options.pause_seconds;
    if (pause_seconds > 0 && !times.empty())
      std::this_thread::sleep_for(std::chrono::duration<double>(pause_seconds));
    times.push_back(session.run());
  }
  return times;
}

}  // namespace

Benchmark run_benchmark(const BenchmarkOptions& options, Observer& observer) {
  const Stopwatch loading;
  Benchmark benchmark{Session(open_model(options.session), options.session, observer)};
  Session& session = benchmark.session;
  const Stopwatch reading_inputs;
  benchmark.caches = BoundCaches(session, load_inputs(session, options.inputs));
  const double input_ms = reading_inputs.milliseconds();
  benchmark.caches.bind(session.runner());
  session.runner().prepare();
  benchmark.load_ms = loading.milliseconds() - input_ms;

  std::vector<double> times;
  if (!options.is_dry_run) {
    benchmark.first_run_ms = session.run();
    options.schedule.warm_up(session);
    times = time_runs(session, options);
  }
  benchmark.runs = times.size();
  benchmark.latency_ms = statistics_of(std::move(times));
  benchmark.peak_memory_bytes = platform::peak_resident_bytes();
  benchmark.memory = session.runner().memory();
  if (options.profile && !options.is_dry_run)
    benchmark.profile = measure_profile(session, *options.profile);
  return benchmark;
}

std::string to_text(const Benchmark& benchmark) {
  std::string text = fmt::format("load       {}\n", format_duration(benchmark.load_ms));
  text += fmt::format("first run  {}\n", format_duration(benchmark.first_run_ms));
  text += fmt::format("latency    {} ({} on {})\n", describe_latency(benchmark.latency_ms),
                      counted(benchmark.runs, "run"),
                      counted(benchmark.session.runner().threads(), "thread"));
  text += fmt::format("memory     {} at the peak; {}\n", format_bytes(benchmark.peak_memory_bytes),
                      describe_memory(benchmark.memory));
  return benchmark.profile ? text + to_text(*benchmark.profile, kDefaultProfileRows) : text;
}

Json to_json(const Benchmark& benchmark) {
  Json document =
      Json::object({{"load_ms", benchmark.load_ms},
                    {"first_run_ms", benchmark.first_run_ms},
                    {"runs", benchmark.runs},
                    {"latency_ms", to_json(benchmark.latency_ms)},
                    {"peak_memory_bytes", benchmark.peak_memory_bytes},
                    {"threads", benchmark.session.runner().threads()},
                    {"precision", precision_name(benchmark.session.runner().precision())},
                    {"memory", to_json(benchmark.memory)}});
  if (benchmark.profile) document.set("profile", to_json(*benchmark.profile));
  return document;
}

}  // namespace keel::tools
