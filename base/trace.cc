#include "base/trace.h"

#include <chrono>

namespace keel::core {

uint64_t monotonic_nanoseconds() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void emit_trace_event(keel_trace_kind kind, const char* category, const char* name,
                      uint64_t bytes) {
  emit_trace_event({.kind = kind, .category = category, .name = name, .bytes = bytes});
}

void emit_trace_event(keel_trace_event event) {
  event.nanoseconds = monotonic_nanoseconds();
  if (const TraceSink sink = trace_sink; sink.callback != nullptr)
    sink.callback(sink.user_data, &event);
}

}  // namespace keel::core
