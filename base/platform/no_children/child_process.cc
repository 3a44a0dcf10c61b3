// For iOS, which forbids child processes, and for Android before API 28, which lacks posix_spawn.
#include "base/platform/child_process.h"

#include <system_error>

namespace keel::platform {

bool has_child_processes() { return false; }

struct ChildProcess::Handles {};

ChildProcess::ChildProcess(const std::vector<std::string>& /*command*/) {
  throw std::system_error(make_error_code(std::errc::not_supported));
}

ChildProcess::~ChildProcess() = default;

// NOLINTBEGIN(readability-convert-member-functions-to-static): there is never an object
std::optional<ChildProcess::Exit> ChildProcess::poll() { return Exit{}; }

std::string ChildProcess::read_output(std::chrono::milliseconds /*wait*/) { return {}; }

uint64_t ChildProcess::sample_peak_resident_bytes() const { return 0; }
// NOLINTEND(readability-convert-member-functions-to-static)

}  // namespace keel::platform
