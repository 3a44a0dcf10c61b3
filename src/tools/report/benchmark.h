// A model's load time, latency and memory.
#pragma once

#include <optional>
#include <string>

#include "src/tools/report/profile/measure.h"
#include "src/tools/session/bound_caches.h"
#include "src/tools/session/input_loader.h"

namespace keel::tools {

struct BenchmarkOptions {
  SessionOptions session;
  InputOptions inputs;
  Schedule schedule;
  double pause_seconds = 0;    // Between runs.
  double runs_per_second = 0;  // Unless zero, this sets the pauses.
  bool is_dry_run = false;     // Loads and plans, but runs nothing.
  std::optional<ProfileOptions> profile;
};

struct Benchmark {
  Session session;  // It holds the outputs of the last run.
  BoundCaches caches;
  double load_ms = 0;
  double first_run_ms = 0;
  size_t runs = 0;
  Statistics latency_ms;
  size_t peak_memory_bytes = 0;
  keel_memory_usage memory{};
  std::optional<ProfileReport> profile;
};

Benchmark run_benchmark(const BenchmarkOptions& options, Observer& observer);

std::string to_text(const Benchmark& benchmark);
Json to_json(const Benchmark& benchmark);

}  // namespace keel::tools
