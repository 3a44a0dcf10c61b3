#include "src/threads/workers.h"

#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#include "base/buffer.h"
#include "base/error.h"
#include "base/platform/float_mode.h"
#include "src/threads/spin.h"

namespace keel::core {
namespace {

// How long a worker spins for the next job of a run. After the run, it spins no longer than it
// would take to wake it.
constexpr std::chrono::milliseconds kSpinTimeDuringRun{2};

}  // namespace

// One thread and its queue.
class alignas(kAlignment) Workers::Worker {
 public:
  Worker() = default;
  ~Worker() {
    {
      const std::scoped_lock lock(mutex_);
      is_stopping_ = true;
    }
    wakeup_.notify_one();
    if (thread_.joinable()) thread_.join();
  }
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  void start(const std::atomic<int32_t>& runs_in_progress) {
    thread_ = std::thread([this, &runs_in_progress] {
      const KernelFloatMode mode;
      while (await_task(runs_in_progress)) {
        if (Task* task = take()) task->run(*task);
      }
    });
  }

  void post(Task& task) {
    {
      const std::scoped_lock lock(mutex_);
      task.next = nullptr;
      *link_to(nullptr) = &task;
    }
    ++queued_;  // Only now, or a spinning worker would run into the lock.
  }

  // A poster changes `queued_` and then reads `is_asleep_`, and the worker does the reverse. All
  // these are sequentially consistent, so at least one of the two sees the other.
  void rouse() {
    if (!is_asleep_ || queued_ <= 0) return;
    {
      // A worker that has not seen the task holds the lock until it waits.
      const std::scoped_lock lock(mutex_);
      is_asleep_ = false;
    }
    wakeup_.notify_one();
  }

  bool withdraw(Task& task) {
    const std::scoped_lock lock(mutex_);
    return unlink(link_to(&task)) != nullptr;
  }

 private:
  bool has_task_or_must_stop() const { return queued_ > 0 || is_stopping_; }

  // False when the worker is to end.
  bool await_task(const std::atomic<int32_t>& runs_in_progress) {
    const auto start = std::chrono::steady_clock::now();
    while (!spin_until([&] { return has_task_or_must_stop(); })) {
      const bool is_in_run = runs_in_progress.load(std::memory_order_relaxed) > 0;
      if (std::chrono::steady_clock::now() - start <
          (is_in_run ? kSpinTimeDuringRun : kWakingTime)) {
        continue;
      }
      std::unique_lock lock(mutex_);
      wakeup_.wait(lock, [&] {
        is_asleep_ = true;
        return has_task_or_must_stop();
      });
      is_asleep_ = false;
    }
    return !is_stopping_;
  }

  // Null if it was withdrawn.
  Task* take() {
    const std::scoped_lock lock(mutex_);
    return unlink(&first_);
  }

  // What points at the task, or else the end of the queue.
  Task** link_to(const Task* task) {
    Task** link = &first_;
    while (*link != nullptr && *link != task) link = &(*link)->next;
    return link;
  }

  Task* unlink(Task** link) {
    if (*link == nullptr) return nullptr;
    --queued_;
    return std::exchange(*link, (*link)->next);
  }

  std::mutex mutex_;
  std::condition_variable wakeup_;
  Task* first_ = nullptr;
  std::atomic<int32_t> queued_ = 0;  // It may lag behind the queue, but is never ahead.
  std::atomic<bool> is_asleep_ = false;
  std::atomic<bool> is_stopping_ = false;
  std::thread thread_;
};

Workers::Workers(size_t threads) : workers_(threads - 1), fork_depth_(platform::fork_depth()) {
  if (!start()) fail(KEEL_OUT_OF_MEMORY, "cannot start ", threads, " threads");
}

Workers::~Workers() {
  if (fork_depth_ != platform::fork_depth()) forget_parents_threads();
}

size_t Workers::size() const { return workers_.size() + 1; }

void Workers::post(size_t worker, Task& task) { workers_[worker].post(task); }

void Workers::rouse(size_t worker) { workers_[worker].rouse(); }

bool Workers::withdraw(size_t worker, Task& task) { return workers_[worker].withdraw(task); }

void Workers::restart_after_fork() {
  const std::scoped_lock lock(restart_mutex_);
  if (fork_depth_ == platform::fork_depth()) return;
  forget_parents_threads();
  runs_in_progress_ = 0;
  start();  // Callers do the share of any that fail to start.
  fork_depth_ = platform::fork_depth();
}

bool Workers::start() try {
  for (Worker& worker : workers_) worker.start(runs_in_progress_);
  return true;
} catch (const std::exception&) {
  return false;
}

// Destroying them would wait for threads that do not exist, so new ones overwrite them.
void Workers::forget_parents_threads() {
  for (Worker& worker : workers_) std::construct_at(&worker);
}

}  // namespace keel::core
