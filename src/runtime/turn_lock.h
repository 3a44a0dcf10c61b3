#pragma once

#include <atomic>
#include <cstdint>
#include <semaphore>

#include "src/kernels/interrupt.h"

namespace keel::core {

// The lock by which runs take turns at something that they share. It is held while the app's
// callbacks run, and those may call Keel, so it throws where a mutex would wait for ever.
class TurnLock {
 public:
  // `subject` names what it guards, for errors.
  explicit TurnLock(const char* subject) : subject_(subject) {}

  // Throws if the holder is this thread, is waiting for this thread, or was lost in a fork, and if
  // the interrupt says so while it waits.
  void lock(const Interrupt* interrupt = nullptr);
  bool try_lock();
  void unlock();

  bool is_held_by_this_thread() const;
  // For a subject that a fork cannot catch in the middle of a change.
  void unlock_if_holder_was_lost();

 private:
  class Wait;

  const char* subject_;
  std::atomic<uint32_t> holder_ = 0;  // A thread's number, or 0.
  std::atomic<int32_t> waiters_ = 0;
  std::counting_semaphore<> released_{0};
};

}  // namespace keel::core
