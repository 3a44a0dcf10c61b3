#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <vector>

#include "src/threads/workers.h"

struct pthreadpool;

namespace keel::core {

// A pthreadpool without threads of its own, and the executor that lends it those of Workers.
//
// pthreadpool asks its executor for a helper whenever a job finds one missing, and the helper stays
// until jobs stop coming. Help is voluntary: the caller does every range that no helper has begun.
// So a worker that is asleep, has no core, or is helping another runner holds nobody up.
class Lease {
 public:
  explicit Lease(std::shared_ptr<Workers> workers);
  ~Lease();
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;

  // Null if there was no memory for it or for cpuinfo. Jobs then run on the caller alone.
  pthreadpool* pool() const { return pool_; }

  void begin_job();
  // Gives the workers back, without waiting for them.
  void end_run();

 private:
  using Clock = std::chrono::steady_clock;

  // One of pthreadpool's helpers. It always goes to the worker of the same index, since it gets the
  // same part of every job, which is then often in that core's cache.
  struct Helper : Workers::Task {
    Lease* lease = nullptr;
    void (*function)(void*) = nullptr;
    std::atomic<void*> argument = nullptr;  // It tells helpers apart. Null until first asked for.
  };

  void schedule(void* argument, void (*function)(void*));
  static void help(Workers::Task& task);
  // Whether a fork has caught the pool with helpers or in a run, and so left it counting threads
  // that are gone.
  bool lost_threads_in_fork() const;
  void recover_from_fork();

  std::shared_ptr<Workers> workers_;
  std::vector<Helper> helpers_;
  pthreadpool* pool_;
  std::atomic<size_t> unfinished_helpers_ = 0;
  uint32_t fork_depth_;
  bool has_lost_threads_ = false;

  bool is_running_ = false;
  // A short run would pay for the system call, and be over before the workers are up.
  std::atomic<bool> is_worth_waking_ = false;
  Clock::time_point run_start_;
  Clock::duration last_run_ = Workers::kWakingTime;
  Clock::time_point busy_since_;  // Runs that are longer than the pauses between them count as one.
};

}  // namespace keel::core
