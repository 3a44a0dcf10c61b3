#include "src/runtime/turn_lock.h"

#include <chrono>
#include <mutex>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "base/platform/fork.h"
#include "base/platform/process_singleton.h"

namespace keel::core {

// Says which lock this thread is waiting for. The wait that would close a circle throws. Waits are
// listed through their threads' stacks, since a run allocates nothing.
class TurnLock::Wait {
 public:
  explicit Wait(TurnLock& wanted) : wanted_(wanted) {
    List& list = all();
    const std::scoped_lock lock(list.mutex);
    if (std::exchange(list.fork_depth, platform::fork_depth()) != platform::fork_depth()) {
      list.first = nullptr;
    }
    for (const Wait* wait = this; wait != nullptr;) {
      const uint32_t holder = wait->wanted_.holder_;
      require_argument(holder != thread_, "a callback cannot wait for ", wanted.subject_,
                       ", which is in use by a run that waits for the callback");
      if (holder == wait->thread_) break;  // That wait is just ending.
      wait = list.first;
      while (wait != nullptr && wait->thread_ != holder) wait = wait->next_;
    }
    next_ = std::exchange(list.first, this);
    ++wanted_.waiters_;
  }
  ~Wait() {
    --wanted_.waiters_;
    const std::scoped_lock lock(all().mutex);
    Wait** link = &all().first;
    while (*link != this) link = &(*link)->next_;
    *link = next_;
  }
  Wait(const Wait&) = delete;
  Wait& operator=(const Wait&) = delete;

 private:
  struct List {
    platform::ForkSafeMutex mutex;
    Wait* first = nullptr;
    uint32_t fork_depth = 0;  // Of the process whose threads are listed.
  };

  static List& all() {
    return platform::process_singleton([] { return List(); });
  }

  TurnLock& wanted_;
  uint32_t thread_ = platform::this_thread_number();
  Wait* next_ = nullptr;
};

void TurnLock::lock(const Interrupt* interrupt) {
  constexpr std::chrono::milliseconds kPollInterval{5};
  if (try_lock()) return;
  const Wait wait(*this);
  while (!try_lock()) {
    const uint32_t holder = holder_;
    require_argument(holder == 0 || !platform::was_lost_in_fork(holder), subject_,
                     " was in use by another thread when the process forked");
    if (interrupt != nullptr) interrupt->check();
    std::ignore = released_.try_acquire_for(kPollInterval);
  }
}

bool TurnLock::try_lock() {
  uint32_t nobody = 0;
  return holder_.compare_exchange_strong(nobody, platform::this_thread_number());
}

void TurnLock::unlock() {
  holder_ = 0;
  if (waiters_ == 0) return;
  std::ignore = released_.try_acquire();  // Signals that nobody took must not add up.
  released_.release();
}

bool TurnLock::is_held_by_this_thread() const { return holder_ == platform::this_thread_number(); }

void TurnLock::unlock_if_holder_was_lost() {
  uint32_t holder = holder_;
  if (holder != 0 && platform::was_lost_in_fork(holder)) holder_.compare_exchange_strong(holder, 0);
}

}  // namespace keel::core
