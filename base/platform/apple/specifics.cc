#include "base/platform/posix/specifics.h"

#include <TargetConditionals.h>
#include <fcntl.h>
#include <sys/sysctl.h>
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

// Here fsync leaves the data in the drive's cache. Some file systems have nothing better.
bool sync_descriptor(int descriptor) {
  return fcntl(descriptor, F_FULLFSYNC) == 0 || fsync(descriptor) == 0;
}

std::string boot_id() {
  std::array<char, 64> id{};
  size_t bytes = id.size() - 1;
  return sysctlbyname("kern.bootsessionuuid", id.data(), &bytes, nullptr, 0) == 0 ? id.data() : "";
}

void prefer_huge_pages(std::byte* /*memory*/, size_t /*bytes*/) {}

void avoid_huge_pages(std::byte* /*memory*/, size_t /*bytes*/) {}

void prefault(std::byte* /*memory*/, size_t /*bytes*/) {}

ExecutableMemory executable_memory() {
  return TARGET_OS_OSX ? ExecutableMemory::kJitPages : ExecutableMemory::kNone;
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
