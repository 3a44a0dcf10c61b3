#include "base/platform/file.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/platform/posix/specifics.h"

namespace keel::platform {

timespec modification_time(const struct stat& status) { return status.st_mtim; }

timespec status_change_time(const struct stat& status) { return status.st_ctim; }

bool open_pipe(std::array<int, 2>& ends) { return pipe2(ends.data(), O_CLOEXEC) == 0; }

bool sync_descriptor(int descriptor) { return fsync(descriptor) == 0; }

std::string boot_id() {
  constexpr size_t kUuidLength = 36;
  std::string id(kUuidLength, '\0');
  const File file("/proc/sys/kernel/random/boot_id", File::Mode::kRead);
  return file.read_at(0, id.data(), id.size()) ? id : std::string();
}

}  // namespace keel::platform
