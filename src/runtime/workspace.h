#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "base/buffer.h"
#include "base/function_ref.h"
#include "src/runtime/turn_lock.h"
#include "subgraph_builder/xnnpack/workspace.h"

namespace keel::core {

// The memory that plans use only while they run. Every plan lays its tensors out from the start of
// the arena, so the arena is as large as the largest need, and holds nothing between stages.
//
// Whoever changes it, or makes, binds or destroys its XNNPACK partitions, holds a ForkBlocker. So a
// forked child can take it over from a thread that was lost in the middle of a run.
class Workspace {
 public:
  // Something that has plans in this workspace.
  class Tenant {
   public:
    virtual ~Tenant() = default;

   private:
    friend class Workspace;
    Tenant* next_discarded_ = nullptr;
  };

  // Holds the workspace for one call of a runner.
  class Turn {
   public:
    Turn(Workspace& workspace, const Interrupt& interrupt) : workspace_(workspace) {
      workspace_.lock(interrupt);
    }
    ~Turn();
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;

   private:
    Workspace& workspace_;
  };

  // These never wait. If it is somebody's turn, the end of that turn does the work.
  void discard(std::unique_ptr<Tenant> tenant);
  void trim();
  size_t bytes() const { return bytes_; }

  // The rest is for the thread whose turn it is.

  // Lets others have turns during `work`. Only between stages.
  void lend_during(const Interrupt& interrupt, FunctionRef<void()> work);

  // At least `bytes` of the arena. Growing moves it and loses its contents.
  std::byte* arena(size_t bytes) {
    if (bytes > arena_.size()) [[unlikely]] {
      grow(bytes);
    }
    return arena_.data();
  }
  XnnWorkspace& xnnpack() { return xnnpack_; }

  // Counts the trims, after which plans must set themselves up again.
  uint64_t generation() const { return generation_; }
  // Brings bytes() up to date with what XNNPACK has taken.
  void measure() { bytes_ = arena_.size() + xnnpack_.bytes(); }

 private:
  void lock(const Interrupt& interrupt);
  void unlock();
  // Does what `discard` and `trim` asked for, unless it is somebody's turn.
  void clean_up();
  void grow(size_t bytes);

  TurnLock lock_{"the workspace"};
  std::atomic<Tenant*> discarded_ = nullptr;  // A list, since releasing must need no memory.
  std::atomic<bool> needs_trim_ = false;
  Buffer arena_;
  XnnWorkspace xnnpack_;
  uint64_t generation_ = 0;
  std::atomic<size_t> bytes_ = 0;
};

}  // namespace keel::core
