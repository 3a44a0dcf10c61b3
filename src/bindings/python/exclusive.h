#pragma once

#include <memory>
#include <utility>

#include "keel/error.hpp"
#include "src/bindings/python/gil.h"

namespace keel::python {

// An object that works without the GIL, and refuses any other call meanwhile.
template <typename Object>
class Exclusive {
 public:
  Exclusive(Object object, const char* refusal)
      : object_(std::make_unique<Object>(std::move(object))), refusal_(refusal) {}
  Exclusive(Exclusive&&) noexcept = default;
  ~Exclusive() {
    if (!object_) return;
    const WithoutGil unlocked;
    object_.reset();
  }

  Object& idle() {
    if (is_busy_) throw Error(KEEL_INVALID_ARGUMENT, refusal_);
    return *object_;
  }
  // For what is safe while it works.
  const Object& at_any_time() const { return *object_; }

  template <typename Function>
  auto without_gil(Function function) {
    Object& object = idle();
    is_busy_ = true;
    const std::unique_ptr<bool, void (*)(bool*)> done(&is_busy_, [](bool* flag) { *flag = false; });
    const WithoutGil unlocked;
    return function(object);
  }

 private:
  std::unique_ptr<Object> object_;
  const char* refusal_;
  bool is_busy_ = false;
};

}  // namespace keel::python
