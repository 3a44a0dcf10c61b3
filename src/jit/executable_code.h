#pragma once

#include <cstddef>
#include <memory>

#include "src/jit/back_end.h"

namespace keel::core {

// A kernel in pages of its own. They are written, and only then made executable and read-only, so
// no thread ever sees a page as both writable and executable.
class ExecutableCode {
 public:
  // Null if the code is empty, or if the system refuses executable memory.
  static std::unique_ptr<ExecutableCode> load(const MachineCode& code);

  ~ExecutableCode();
  ExecutableCode(const ExecutableCode&) = delete;
  ExecutableCode& operator=(const ExecutableCode&) = delete;

  GeneratedFunction function() const { return function_; }
  size_t bytes() const { return bytes_; }

 private:
  ExecutableCode() = default;

  void* pages_ = nullptr;
  size_t bytes_ = 0;
  GeneratedFunction function_ = nullptr;
};

}  // namespace keel::core
