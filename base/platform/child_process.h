#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace keel::platform {

// False in a build without KEEL_CHILD_PROCESSES, where a ChildProcess cannot be made.
bool has_child_processes();

// A program and its descendants. They end with this object, or with this process, however that
// dies. Failures are thrown as std::system_error.
class ChildProcess {
 public:
  struct Exit {
    int status = -1;        // -1 if a signal ended it.
    int signal = 0;         // On Windows, the one that the same fault raises elsewhere.
    bool is_crash = false;  // By its signal, or by a status with which a shell reports one.
  };

  // The first word is looked for as a shell would. The child's standard input is empty.
  explicit ChildProcess(const std::vector<std::string>& command);
  ~ChildProcess();

  // Nothing while the program runs. It does not wait, and is not called again once it has answered.
  std::optional<Exit> poll();
  // What they have written to standard output and error, after waiting at most so long for any.
  std::string read_output(std::chrono::milliseconds wait);
  // A lower bound on the most memory that they have had resident together. A system may know only
  // the present, so ask often, and once more after the exit.
  uint64_t sample_peak_resident_bytes() const;

 private:
  struct Handles;
  std::unique_ptr<Handles> handles_;
};

// Such as "a segmentation fault", for ChildProcess::Exit::signal. Empty for a rare one.
const char* meaning_of_signal(int signal);

}  // namespace keel::platform
