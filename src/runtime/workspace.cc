#include "src/runtime/workspace.h"

#include <utility>

#include "base/platform/fork.h"
#include "base/trace.h"

namespace keel::core {

// A turn that was lent out may have failed to come back.
Workspace::Turn::~Turn() {
  if (workspace_.lock_.is_held_by_this_thread()) workspace_.unlock();
}

void Workspace::discard(std::unique_ptr<Tenant> tenant) {
  Tenant* first = tenant.release();
  while (!discarded_.compare_exchange_weak(first->next_discarded_, first)) {
  }
  clean_up();
}

void Workspace::trim() {
  needs_trim_ = true;
  clean_up();
}

void Workspace::lend_during(const Interrupt& interrupt, FunctionRef<void()> work) {
  unlock();
  work();
  lock(interrupt);
}

void Workspace::lock(const Interrupt& interrupt) {
  lock_.unlock_if_holder_was_lost();
  lock_.lock(&interrupt);
}

void Workspace::unlock() {
  lock_.unlock();
  clean_up();
}

// A request is noted before its thread tries the lock, and a holder looks for requests after it has
// unlocked, so one of the two does the work.
void Workspace::clean_up() {
  while (discarded_ != nullptr || needs_trim_) {
    const platform::ForkBlocker blocker;
    lock_.unlock_if_holder_was_lost();
    if (!lock_.try_lock()) return;
    for (Tenant* tenant = discarded_.exchange(nullptr); tenant != nullptr;) {
      delete std::exchange(tenant, tenant->next_discarded_);
    }
    if (needs_trim_.exchange(false)) {
      arena_ = {};
      xnnpack_.trim();
      ++generation_;
      measure();
    }
    lock_.unlock();
  }
}

void Workspace::grow(size_t bytes) {
  trace_instant("memory", "workspace growth", bytes);
  const platform::ForkBlocker blocker;
  arena_ = {};  // First, so that the old and the new never add up.
  measure();
  arena_ = Buffer(bytes);
  measure();
}

}  // namespace keel::core
