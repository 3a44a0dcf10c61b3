#pragma once

#include <functional>
#include <memory>
#include <thread>

#include "keel/fallback.h"
#include "src/fallback/deadline.h"
#include "src/fallback/tensors.h"

namespace keel::core {

// An app's callbacks, on a thread of their own: GPU contexts are often bound to one, and a call
// that hangs can then be left behind. A failure or a missed deadline is thrown as a Rejection.
class Driver {
 public:
  explicit Driver(const keel_accelerator& accelerator);
  // Waits briefly for `release`, unless a call is still in progress.
  ~Driver();

  struct Answer {
    Tensors outputs;
    // Of the callback and the copy of its outputs. On a busy machine the hand-over between the
    // threads can take many times as long, which says nothing about the accelerator.
    uint64_t nanoseconds = 0;
  };

  void compile(const Deadline& deadline);
  Answer run(std::shared_ptr<const Tensors> inputs, size_t output_count, const Deadline& deadline);
  void reset(const Deadline& deadline);
  // Asks for `release`, and does not wait. No call may follow.
  void close();
  // Ends without `release`, which is only for guards that were created.
  void disown();

 private:
  struct Channel;
  // It may outlive the Driver, so it owns all that it uses.
  using Job = std::function<keel_status(const keel_accelerator&)>;

  void call(const char* name, keel_failure failure, const Deadline& deadline, Job job);

  std::shared_ptr<Channel> channel_;
  std::thread thread_;
};

}  // namespace keel::core
