#pragma once

#include <stdexcept>
#include <string>

#include "keel/keel.h"

namespace keel {

// The one exception type of the C++ API.
class Error : public std::runtime_error {
 public:
  Error(keel_status status, const std::string& message)
      : std::runtime_error(message), status_(status) {}

  keel_status status() const noexcept { return status_; }

 private:
  keel_status status_;
};

}  // namespace keel
