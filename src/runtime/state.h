#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <utility>

#include "base/function_ref.h"
#include "src/runtime/slot.h"
#include "src/runtime/turn_lock.h"
#include "subgraph_builder/model/program.h"

namespace keel::core {

// All that a model remembers from one run to the next. Runners that share it take turns.
class State {
 public:
  // Holds the state for one call of a runner. It is taken before the workspace's turn.
  class Turn {
   public:
    // The interrupt can end the wait for it.
    explicit Turn(State& state, const Interrupt* interrupt = nullptr);
    ~Turn();
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;

   private:
    State& state_;
    bool is_borrowed_;
  };

  // The variables at one moment. Tables are filled once and then only read, and random streams just
  // go on.
  struct Checkpoint {
    std::unordered_map<int32_t, Slot> variables;
    std::unordered_map<int32_t, bool> initializers_run;
  };

  explicit State(const Program& program) : program_(program) {}

  // These take a turn of their own.
  void reset();
  size_t bytes();
  void save(Checkpoint& checkpoint);
  void restore(const Checkpoint& checkpoint);

  // The rest is for the thread whose turn it is.

  // Lets this thread take other turns during `work`. To other threads, a run stays one whole.
  void lend_during(FunctionRef<void()> work);

  // Null for a handle that names no variable. The slot is made on first use and never moves. That
  // of a resource variable has no data until it is assigned.
  Slot* variable(int32_t handle);
  // Gives the variable the type of `like` if it has no value yet, and otherwise checks that it has.
  Slot& variable_to_assign(int32_t handle, const Value& like);

  // Where a stage computes the variable's next value. All plans share it, and it never moves.
  Slot& next_value(int32_t handle, DType type);
  // Throws unless all variables fit within the limit when this one has so many bytes.
  void reserve(int32_t handle, size_t bytes, size_t memory_limit);

  bool has_run(int32_t subgraph) { return initializers_run_[subgraph]; }
  void mark_run(int32_t subgraph) { initializers_run_[subgraph] = true; }

  // Hash tables, random streams and the like.
  std::shared_ptr<void>& object(const Digest& key) { return objects_[key]; }

 private:
  TurnLock lock_{"the model's state"};
  bool is_lent_ = false;
  const Program& program_;
  std::unordered_map<int32_t, Slot> variables_;  // Other signatures' variables cost nothing.
  std::map<std::pair<int32_t, DType>, Slot> next_values_;
  std::unordered_map<int32_t, size_t> reserved_;  // A slot's memory only grows.
  size_t reserved_total_ = 0;
  std::unordered_map<int32_t, bool> initializers_run_;
  std::unordered_map<Digest, std::shared_ptr<void>, Digest::Hash> objects_;
};

}  // namespace keel::core
