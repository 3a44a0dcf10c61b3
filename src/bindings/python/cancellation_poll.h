#pragma once

#include <chrono>

#include "src/bindings/python/bridge.h"

namespace keel::python {

// Stops a run when a signal handler raises, or when the caller's function returns true.
class CancellationPoll {
 public:
  explicit CancellationPoll(nb::handle function) : function_(function) {}

  static bool ask(void* self) { return static_cast<CancellationPoll*>(self)->should_cancel(); }

 private:
  using Clock = std::chrono::steady_clock;

  // Keel asks between all steps, which is too often to take the GIL or even to read the clock.
  static constexpr auto kSignalInterval = std::chrono::milliseconds(50);
  static constexpr int kQuickPollsPerClockRead = 8;
  static constexpr auto kQuickPoll = std::chrono::microseconds(100);

  bool should_cancel() {
    if (function_.is_none() && !signals_are_due()) return false;
    const WithGil gil;
    try {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      return !function_.is_none() &&
             sleep_if_ended([&] { return static_cast<bool>(nb::bool_(function_())); });
    } catch (nb::python_error& error) {
      defer(std::move(error));
      return true;
    }
  }

  // The pace lasts from one call to the next, so that a short run need not read the clock at all.
  static bool signals_are_due() {
    struct Pace {
      Clock::time_point last_check;
      Clock::time_point last_read;
      int polls_to_skip;
    };
    static thread_local constinit Pace pace{};
    if (--pace.polls_to_skip > 0) return false;
    const auto now = Clock::now();
    pace.polls_to_skip = now - pace.last_read < kQuickPoll ? kQuickPollsPerClockRead : 0;
    pace.last_read = now;
    if (now - pace.last_check < kSignalInterval) return false;
    pace.last_check = now;
    return true;
  }

  nb::handle function_;
};

}  // namespace keel::python
