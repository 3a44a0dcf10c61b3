#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/platform/fork.h"

namespace keel::core {

// The threads that pthreadpools borrow; `keel_thread_pool` in the API. Any thread may call any
// function.
//
// pthreadpool can start threads itself, but those never end if the system refuses one of them or
// the process forks, keep their creator's rounding mode, and sleep through the short serial steps
// of a run. These spin until the run is over, and a forked child starts them anew.
class Workers {
 public:
  // About what it takes to rouse a worker on an idle core.
  static constexpr std::chrono::microseconds kWakingTime{100};

  // A call for a worker to make. It is its own link in the queue, so posting allocates nothing.
  // Once it has begun, it may be posted again or destroyed.
  struct Task {
    void (*run)(Task&) = nullptr;
    Task* next = nullptr;
  };

  // `threads` counts the caller, so there is one worker fewer.
  explicit Workers(size_t threads);
  ~Workers();
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;

  size_t size() const;

  // If the worker is asleep, the task waits for `rouse`.
  void post(size_t worker, Task& task);
  // Wakes the worker, if it has a task.
  void rouse(size_t worker);
  // Takes a task back. False if it is not in the queue.
  bool withdraw(size_t worker, Task& task);

  // While any run is in progress, idle workers spin longer before they sleep.
  void begin_run() { runs_in_progress_.fetch_add(1, std::memory_order_relaxed); }
  void end_run() { runs_in_progress_.fetch_sub(1, std::memory_order_relaxed); }

  // In a forked child, call this before the others. It forgets all tasks, and starts new threads.
  void restart_after_fork();

 private:
  class Worker;

  // False if the system refuses a thread.
  bool start();
  void forget_parents_threads();

  std::atomic<int32_t> runs_in_progress_ = 0;
  std::vector<Worker> workers_;
  std::atomic<uint32_t> fork_depth_;  // Of the process that started them.
  platform::ForkSafeMutex restart_mutex_;
};

}  // namespace keel::core
