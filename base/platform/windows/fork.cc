// Windows has no fork.
#include "base/platform/fork.h"

#include <atomic>

namespace keel::platform {

uint32_t fork_depth() { return 0; }

uint32_t this_thread_number() {
  static std::atomic<uint32_t> next = 1;
  thread_local const uint32_t kOwn = next++;
  return kOwn;
}

bool was_lost_in_fork(uint32_t /*thread_number*/) { return false; }

ForkBlocker::ForkBlocker() = default;

ForkBlocker::~ForkBlocker() = default;

void ForkSafeMutex::lock() { mutex_.lock(); }

void ForkSafeMutex::unlock() { mutex_.unlock(); }

}  // namespace keel::platform
