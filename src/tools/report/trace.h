// Records the library's trace events.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "keel/keel.h"

namespace keel::tools {

struct TracedOperator {
  keel_id id;
  std::string type;
  std::string name;
};

// What a step's zone computes. Other events have no operators.
struct TracedStep {
  std::vector<TracedOperator> operators;
  std::vector<std::string> inputs;  // Such as "float32[1,8]".
  std::vector<std::string> outputs;
  uint64_t bytes = 0;  // Of those tensors.
};

struct CollectedEvent {
  keel_trace_kind kind;
  std::string category;
  std::string name;
  double microseconds;  // Since the first event.
  uint64_t bytes;
  TracedStep step;
};

// Each thread's events. Threads are in the order of their first event.
using CollectedTrace = std::vector<std::vector<CollectedEvent>>;

// Listens while it lives, and only one may. It stops after some runs, so that a benchmark's trace
// stays small.
class TraceCollector {
 public:
  explicit TraceCollector(int64_t runs);
  ~TraceCollector() { keel_set_trace_callback(nullptr, nullptr); }
  TraceCollector(const TraceCollector&) = delete;
  TraceCollector& operator=(const TraceCollector&) = delete;

  const CollectedTrace& trace() const { return trace_; }

 private:
  struct TracedThread {
    size_t position = 0;
    int open_runs = 0;
    int open_zones_ignored = 0;
  };

  void record(const keel_trace_event& event);
  bool admit(const keel_trace_event& event, TracedThread& thread);

  std::mutex mutex_;
  int64_t runs_left_;
  uint64_t origin_ = 0;
  std::map<std::thread::id, TracedThread> threads_;
  CollectedTrace trace_;
};

// Chrome's trace event format, which Perfetto opens. Each step's zone, which is named after its
// kernel, lies within one that is named after its layer.
std::string to_chrome_json(const CollectedTrace& trace);
// Zones as they are entered and left, indented by depth.
std::string to_tree(const CollectedTrace& trace);

}  // namespace keel::tools
