#include "src/threads/lease.h"

#include <pthreadpool.h>

#include <algorithm>
#include <utility>

#include "base/platform/fork.h"
#include "src/threads/spin.h"

namespace keel::core {

Lease::Lease(std::shared_ptr<Workers> workers)
    : workers_(std::move(workers)),
      helpers_(workers_->size() - 1),
      fork_depth_(platform::fork_depth()) {
  workers_->restart_after_fork();
  for (Helper& helper : helpers_) {
    helper.run = help;
    helper.lease = this;
  }
  pthreadpool_executor executor{
      .num_threads =
          [](void* lease) { return static_cast<int>(static_cast<Lease*>(lease)->helpers_.size()); },
      .schedule =
          [](void* lease, void* argument, void (*function)(void*)) {
            static_cast<Lease*>(lease)->schedule(argument, function);
          }};
  pool_ = pthreadpool_create_v2(&executor, this, workers_->size());
}

Lease::~Lease() {
  // pthreadpool would wait for the threads that stayed with the parent, so its block is left alone.
  if (has_lost_threads_ || lost_threads_in_fork()) return;
  pthreadpool_release_executor_threads(pool_);
  // A queued helper's worker may be asleep or busy. Called here, the helper returns at once.
  while (unfinished_helpers_ != 0) {
    for (size_t i = 0; i < helpers_.size(); ++i) {
      if (workers_->withdraw(i, helpers_[i])) help(helpers_[i]);
    }
    spin_until([&] { return unfinished_helpers_ == 0; });
  }
  pthreadpool_destroy(pool_);
}

void Lease::begin_job() {
  if (fork_depth_ != platform::fork_depth()) [[unlikely]] {
    recover_from_fork();
  }
  if (!std::exchange(is_running_, true)) {
    const Clock::time_point last_end = run_start_ + last_run_;
    run_start_ = Clock::now();
    if (run_start_ - last_end > last_run_) busy_since_ = run_start_;
    workers_->begin_run();
  }
  if (is_worth_waking_) return;
  if (last_run_ >= Workers::kWakingTime || Clock::now() - busy_since_ >= Workers::kWakingTime) {
    is_worth_waking_ = true;
    for (size_t i = 0; i < helpers_.size(); ++i) workers_->rouse(i);
  }
}

void Lease::end_run() {
  if (!std::exchange(is_running_, false)) return;
  last_run_ = Clock::now() - run_start_;
  is_worth_waking_ = false;
  if (fork_depth_ == platform::fork_depth()) workers_->end_run();
  pthreadpool_release_executor_threads(pool_);
}

// Helpers ask for further helpers, so several threads may be here at once.
void Lease::schedule(void* argument, void (*function)(void*)) {
  const auto claim = [&](Helper& helper) {
    void* owner = nullptr;
    return helper.argument.compare_exchange_strong(owner, argument) || owner == argument;
  };
  const size_t index = std::ranges::find_if(helpers_, claim) - helpers_.begin();
  helpers_[index].function = function;
  ++unfinished_helpers_;
  workers_->post(index, helpers_[index]);
  if (is_worth_waking_) workers_->rouse(index);
}

void Lease::help(Workers::Task& task) {
  const auto& helper = static_cast<Helper&>(task);
  helper.function(helper.argument);
  --helper.lease->unfinished_helpers_;
}

bool Lease::lost_threads_in_fork() const {
  return fork_depth_ != platform::fork_depth() && (unfinished_helpers_ != 0 || is_running_);
}

// XNNPACK's runtimes keep the pool's address, so it is mended and not replaced. It would never
// again ask for a helper that it believes to be present, so each one is made to leave.
void Lease::recover_from_fork() {
  workers_->restart_after_fork();
  if (lost_threads_in_fork()) {
    pthreadpool_release_executor_threads(pool_);
    for (const Helper& helper : helpers_) {
      if (helper.function != nullptr) helper.function(helper.argument);
    }
    unfinished_helpers_ = 0;
    has_lost_threads_ = true;
  }
  is_running_ = false;
  fork_depth_ = platform::fork_depth();
}

}  // namespace keel::core
