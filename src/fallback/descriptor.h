#pragma once

#include <unistd.h>

#include <cerrno>
#include <string>
#include <system_error>
#include <utility>

#include "weights/base/error.h"

namespace keel::core {

// Owns a file descriptor, or -1.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  ~Descriptor() { close(); }

  int get() const { return number_; }
  bool is_open() const { return number_ >= 0; }
  void close() {
    if (is_open()) ::close(std::exchange(number_, -1));
  }

 private:
  int number_;
};

// Fails with errno's text unless a system call succeeded.
inline void require_system(bool succeeded, const char* action, std::string_view subject) {
  if (succeeded) return;
  const std::string reason = std::generic_category().message(errno);
  fail(KEEL_IO_ERROR, "cannot ", action, " ", Quoted{subject}, ": ", reason);
}

}  // namespace keel::core
