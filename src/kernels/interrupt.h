#pragma once

#include <atomic>
#include <cstdint>

#include "keel/keel.h"

namespace keel::core {

// The reasons for which a run stops early.
class Interrupt {
 public:
  // Begins a run. An earlier cancellation is forgotten.
  void arm(const keel_run_options& options);

  // Safe in any thread and in a signal handler.
  void cancel() { cancelled_.store(true, std::memory_order_relaxed); }

  // Throws if the run should stop. For the thread that called the runner, not for workers.
  void check() const {
    if (polls_ || cancelled_.load(std::memory_order_relaxed)) [[unlikely]] {
      poll();
    }
  }

 private:
  void poll() const;

  std::atomic<bool> cancelled_ = false;
  bool polls_ = false;
  keel_run_options options_{};
  uint64_t start_ = 0;
};

}  // namespace keel::core
