#pragma once

#include <vector>

#include "src/runtime/runner.h"

namespace keel::core {

// The outputs of one run, to measure those of others by.
class ReferenceOutputs {
 public:
  explicit ReferenceOutputs(const Runner& runner);

  // The largest, over the outputs, of the norm of the difference over the norm of the reference.
  // It is infinite if a shape, a string or a number that is not finite differs.
  double error_of(const Runner& runner) const;

 private:
  std::vector<Slot> outputs_;
};

}  // namespace keel::core
