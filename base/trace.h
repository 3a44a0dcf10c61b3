// Events for the caller's trace callback. Without one, each costs a load and a branch.
#pragma once

#include <cstdint>

#include "keel/keel.h"

namespace keel::core {

struct TraceSink {
  void (*callback)(void* user_data, const keel_trace_event* event) = nullptr;
  void* user_data = nullptr;
};

// Changed only while the library is idle.
inline TraceSink trace_sink;

inline bool tracing() { return trace_sink.callback != nullptr; }

uint64_t monotonic_nanoseconds();

void emit_trace_event(keel_trace_kind kind, const char* category, const char* name, uint64_t bytes);
// Gives the event the present time.
void emit_trace_event(keel_trace_event event);

inline void trace_instant(const char* category, const char* name, uint64_t bytes = 0) {
  if (tracing()) emit_trace_event(KEEL_TRACE_INSTANT, category, name, bytes);
}

// A zone that lasts to the end of the scope. The strings must last as long.
class TraceZone {
 public:
  TraceZone(const char* category, const char* name) : category_(category), name_(name) {
    if (tracing()) emit_trace_event(KEEL_TRACE_BEGIN, category_, name_, 0);
  }
  // `describe(event)` adds to the event that begins the zone. It is called only while tracing.
  template <typename Describe>
  TraceZone(const char* category, const char* name, Describe describe)
      : category_(category), name_(name) {
    if (!tracing()) return;
    keel_trace_event event{.kind = KEEL_TRACE_BEGIN, .category = category_, .name = name_};
    describe(event);
    emit_trace_event(event);
  }
  ~TraceZone() {
    if (tracing()) emit_trace_event(KEEL_TRACE_END, category_, name_, 0);
  }
  TraceZone(const TraceZone&) = delete;
  TraceZone& operator=(const TraceZone&) = delete;

 private:
  const char* category_;
  const char* name_;
};

}  // namespace keel::core
