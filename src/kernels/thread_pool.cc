#include "src/kernels/thread_pool.h"

#include <pthreadpool.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <fstream>
#include <string>
#include <thread>

#include "weights/base/arithmetic.h"
#include "weights/base/trace.h"

namespace keel::core {
namespace {

// Several ranges for each thread, so that one that is held up can be relieved.
constexpr int64_t kRangesPerThread = 4;

struct Job {
  ThreadPool::RangeTask task;
  int64_t count;
  int64_t ranges;
  std::atomic_flag failed;
  std::exception_ptr error;
};

void run_range(void* context, size_t thread, size_t range) {
  Job& job = *static_cast<Job*>(context);
  const auto index = static_cast<int64_t>(range);
  try {
    const TraceZone zone("step", "task");
    job.task(job.count * index / job.ranges, job.count * (index + 1) / job.ranges, thread);
  } catch (...) {
    if (!job.failed.test_and_set()) job.error = std::current_exception();
  }
}

// The tightest quota on the way from this process's cgroup to the root, in cores; 0 for none.
size_t quota_cores() {
  size_t tightest = 0;
  const auto limit = [&](int64_t quota, int64_t period) {
    if (quota <= 0 || period <= 0) return;
    const auto cores = static_cast<size_t>(ceil_div(quota, period));
    tightest = tightest == 0 ? cores : std::min(tightest, cores);
  };
  int64_t quota = 0;
  int64_t period = 0;
  std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> quota;
  std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period;
  limit(quota, period);

  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::/")) continue;
    for (std::string path = line.substr(3) + "/"; !path.empty();) {
      path.erase(path.rfind('/'));
      if (std::ifstream("/sys/fs/cgroup" + path + "/cpu.max") >> quota >> period) {
        limit(quota, period);
      }
    }
  }
  return tightest;
}

}  // namespace

ThreadPool::ThreadPool(size_t threads) : size_(threads) {
  if (threads <= 1) return;
  pool_ = pthreadpool_create(threads);
  if (pool_ == nullptr) fail(KEEL_OUT_OF_MEMORY, "cannot start ", threads, " threads");
  spinning_ = true;
  park();
}

ThreadPool::~ThreadPool() {
  if (pool_ != nullptr) pthreadpool_destroy(pool_);
}

void ThreadPool::park() {
  if (!spinning_ || pool_ == nullptr) return;
  // A job of one item would run inline and never reach the workers.
  pthreadpool_parallelize_1d(
      pool_, [](void*, size_t) {}, nullptr, 2, PTHREADPOOL_FLAG_YIELD_WORKERS);
  spinning_ = false;
}

void ThreadPool::dispatch(int64_t count, RangeTask task) {
  Job job{task, count, std::min(count, static_cast<int64_t>(size_) * kRangesPerThread)};
  pthreadpool_parallelize_1d_with_thread(wake(), run_range, &job, static_cast<size_t>(job.ranges),
                                         PTHREADPOOL_FLAG_DISABLE_DENORMALS);
  if (job.error) std::rethrow_exception(job.error);
}

size_t usable_cores() {
  size_t cores = std::max(1U, std::thread::hardware_concurrency());
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0) cores = CPU_COUNT(&allowed);
#endif
  static const size_t kQuota = quota_cores();
  return kQuota == 0 ? cores : std::min(cores, kQuota);
}

}  // namespace keel::core
