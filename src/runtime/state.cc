#include "src/runtime/state.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "src/kernels/common/elements.h"
#include "src/runtime/resources.h"

namespace keel::core {
namespace {

void copy_variable(const Slot& from, Slot& to) {
  const Value& value = from.value();
  if (to.value().type != value.type) to = Slot(value);
  value.data != nullptr ? to.copy_from(value) : to.clear({});
}

void initialize(Slot& variable, const std::optional<Value>& initial) {
  if (!initial) {
    variable.clear({});
  } else if (initial->data != nullptr) {
    variable.copy_from(*initial);
  } else {
    std::byte* memory = variable.allocate(initial->shape);
    const size_t element = std::max<size_t>(element_bytes(initial->type), 1);
    fill_elements(zero_of(*initial).data(), element, memory,
                  static_cast<int64_t>(initial->bytes() / element));
  }
}

}  // namespace

State::Turn::Turn(State& state, const Interrupt* interrupt)
    : state_(state),
      is_borrowed_(state.lock_.is_held_by_this_thread() && std::exchange(state.is_lent_, false)) {
  if (!is_borrowed_) state_.lock_.lock(interrupt);
}

State::Turn::~Turn() {
  state_.is_lent_ = is_borrowed_;
  if (!is_borrowed_) state_.lock_.unlock();
}

void State::lend_during(FunctionRef<void()> work) {
  is_lent_ = true;
  work();
  is_lent_ = false;
}

// It never borrows a turn: the run that lent it relies on what its initializers did.
void State::reset() {
  const std::scoped_lock lock(lock_);
  for (auto& [handle, variable] : variables_) initialize(variable, program_.variables[handle]);
  for (auto& [subgraph, has_run] : initializers_run_) has_run = false;
  objects_.clear();
}

void State::save(Checkpoint& checkpoint) {
  const std::scoped_lock lock(lock_);
  for (const auto& [handle, variable] : variables_) {
    copy_variable(variable, checkpoint.variables[handle]);
  }
  checkpoint.initializers_run = initializers_run_;
}

void State::restore(const Checkpoint& checkpoint) {
  const std::scoped_lock lock(lock_);
  for (auto& [handle, variable] : variables_) {
    if (const auto saved = checkpoint.variables.find(handle); saved != checkpoint.variables.end()) {
      copy_variable(saved->second, variable);
    } else {
      initialize(variable, program_.variables[handle]);
    }
  }
  initializers_run_ = checkpoint.initializers_run;
}

Slot* State::variable(int32_t handle) {
  if (const auto found = variables_.find(handle); found != variables_.end()) return &found->second;
  if (handle < 0 || static_cast<size_t>(handle) >= program_.variables.size()) return nullptr;
  const std::optional<Value>& initial = program_.variables[handle];
  Slot variable(initial.value_or(Value{}));
  initialize(variable, initial);
  reserve(handle, variable.owned_bytes(), 0);
  return &variables_.emplace(handle, std::move(variable)).first->second;
}

Slot& State::variable_to_assign(int32_t handle, const Value& like) {
  Slot* slot = variable(handle);
  if (slot == nullptr) fail(KEEL_RUN_FAILED, "handle ", handle, " names no variable");
  if (slot->value().type != like.type) {
    if (slot->value().data != nullptr) {
      fail(KEEL_RUN_FAILED, "a variable of ", slot->value().type, " cannot be assigned ", like);
    }
    *slot = Slot({.type = like.type});
  }
  return *slot;
}

Slot& State::next_value(int32_t handle, DType type) {
  return next_values_.try_emplace({handle, type}, Value{.type = type}).first->second;
}

void State::reserve(int32_t handle, size_t bytes, size_t memory_limit) {
  size_t& reserved = reserved_[handle];
  if (bytes <= reserved) return;
  require_within(memory_limit, reserved_total_ - reserved + bytes, "variables");
  reserved_total_ += bytes - std::exchange(reserved, bytes);
}

size_t State::bytes() {
  std::unique_lock lock(lock_, std::defer_lock);
  if (!lock_.is_held_by_this_thread()) lock.lock();
  size_t total = 0;
  for (const auto& [handle, slot] : variables_) total += slot.owned_bytes();
  for (const auto& [key, slot] : next_values_) total += slot.owned_bytes();
  return total;
}

}  // namespace keel::core
