#include "base/platform/posix/specifics.h"

#include <TargetConditionals.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "base/platform/cpu.h"
#include "base/platform/file.h"
#include "base/platform/memory.h"
#include "base/platform/process.h"

namespace keel::platform {

timespec modification_time(const struct stat& status) { return status.st_mtimespec; }

timespec status_change_time(const struct stat& status) { return status.st_ctimespec; }

bool open_pipe(std::array<int, 2>& ends) {
  if (pipe(ends.data()) != 0) return false;
  for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
  return true;
}

std::string boot_id() { return {}; }

void prefer_huge_pages(std::byte* /*memory*/, size_t /*bytes*/) {}

void avoid_huge_pages(std::byte* /*memory*/, size_t /*bytes*/) {}

void prefault(std::byte* /*memory*/, size_t /*bytes*/) {}

ExecutableMemory executable_memory() {
  return TARGET_OS_OSX ? ExecutableMemory::kFatalIfHardened : ExecutableMemory::kFatal;
}

uint64_t peak_resident_bytes(const rusage& usage) { return usage.ru_maxrss; }

uint64_t peak_resident_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return peak_resident_bytes(usage);
}

uint64_t sample_resident_bytes(pid_t /*group*/, pid_t /*child*/) { return 0; }

size_t usable_cores() { return std::max(1U, std::thread::hardware_concurrency()); }

}  // namespace keel::platform
