#include "src/kernels/workers.h"

#include <algorithm>
#include <chrono>
#include <exception>

#include "src/kernels/float_mode.h"
#include "weights/base/error.h"

namespace keel::core {
namespace {

using namespace std::chrono_literals;

// Several ranges for each thread, so that one that is held up can be relieved.
constexpr int64_t kRangesPerThread = 4;
// How long a worker spins for the next job of a run.
constexpr auto kPatience = 2ms;
// About what it takes to rouse a worker on an idle core. After a run, it spins no longer than that.
constexpr auto kWakingTime = 100us;

// Spins for some tens of microseconds. If that was in vain, it offers the core to other threads,
// because the one that it waits for may be among them.
template <typename Condition>
bool spin_until(const Condition& condition) {
  constexpr int kSpins = 2048;
  for (int spin = 0; spin < kSpins; ++spin) {
    if (condition()) return true;
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb");
#endif
  }
  std::this_thread::yield();
  return false;
}

}  // namespace

Workers::Workers(size_t threads) : queues_(threads) {
  threads_.reserve(threads - 1);
  try {
    for (size_t thread = 1; thread < threads; ++thread) {
      threads_.emplace_back([this, thread] { serve(thread); });
    }
  } catch (const std::exception&) {
    stop();
    fail(KEEL_OUT_OF_MEMORY, "cannot start ", threads, " threads");
  }
}

Workers::~Workers() { stop(); }

void Workers::stop() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  wakeup_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

// The caller changes `job_` and then reads a worker's counter, and a worker does the reverse. All
// these are sequentially consistent, so at least one of the two sees the other.
void Workers::run(int64_t count, ThreadPool::RangeTask task) {
  const auto threads = static_cast<int64_t>(size());
  task_ = &task;
  count_ = count;
  ranges_ = std::min(count, threads * kRangesPerThread);
  for (int64_t thread = 0; thread < threads; ++thread) {
    queues_[thread].next.store(ranges_ * thread / threads, std::memory_order_relaxed);
    queues_[thread].end = ranges_ * (thread + 1) / threads;
  }
  if (parked_.load(std::memory_order_relaxed)) {
    parked_.store(false, std::memory_order_relaxed);
    run_start_ = Clock::now();
  }
  ++job_;
  if (sleeping_ != 0 && repays_waking()) {
    // A worker that has not seen the job holds the lock until it waits.
    const std::scoped_lock lock(mutex_);
    wakeup_.notify_all();
  }
  drain(0);
  ++job_;
  while (!spin_until([&] { return helping_ == 0; })) {
  }
}

void Workers::park() {
  if (!parked_.exchange(true, std::memory_order_relaxed)) last_run_ = Clock::now() - run_start_;
}

// A short run would pay for the system call, and be over before the workers are up.
bool Workers::repays_waking() const {
  return last_run_ >= kWakingTime || Clock::now() - run_start_ >= kWakingTime;
}

void Workers::drain(size_t thread) {
  for (size_t offset = 0; offset < size(); ++offset) {
    Queue& queue = queues_[(thread + offset) % size()];
    while (queue.next.load(std::memory_order_relaxed) < queue.end) {
      const int64_t range = queue.next.fetch_add(1, std::memory_order_relaxed);
      if (range >= queue.end) break;
      (*task_)(count_* range / ranges_, count_ * (range + 1) / ranges_, thread);
    }
  }
}

void Workers::serve(size_t thread) {
  const KernelFloatMode mode;
  for (uint64_t job = 0; await_job(job);) {
    ++helping_;
    job = job_;
    if (job % 2 == 1) drain(thread);
    --helping_;
  }
}

bool Workers::await_job(uint64_t last_job) {
  // One that came and went counts too: more are likely to follow.
  const uint64_t last_closing = last_job + last_job % 2;
  const auto has_news = [&] { return job_ > last_closing || stopping_; };
  const auto start = Clock::now();
  while (!spin_until(has_news)) {
    const auto waited = Clock::now() - start;
    if (waited < (parked_.load(std::memory_order_relaxed) ? kWakingTime : kPatience)) {
      continue;
    }
    std::unique_lock lock(mutex_);
    ++sleeping_;
    wakeup_.wait(lock, has_news);
    --sleeping_;
  }
  return !stopping_;
}

}  // namespace keel::core
