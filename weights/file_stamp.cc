#include "weights/file_stamp.h"

#include <chrono>

namespace keel::core {

FileStamp::FileStamp(const struct stat& status, uint64_t offset, uint64_t length) {
  using namespace std::chrono;
#ifdef __APPLE__
  const timespec& modified = status.st_mtimespec;
  const timespec& changed = status.st_ctimespec;
#else
  const timespec& modified = status.st_mtim;
  const timespec& changed = status.st_ctim;
#endif
  digest = digest_of(status.st_dev, status.st_ino, status.st_size, modified.tv_sec,
                     modified.tv_nsec, changed.tv_sec, changed.tv_nsec, offset, length);
  // Some file systems count in whole seconds, or in two.
  const milliseconds tick = changed.tv_nsec == 0 ? 2100ms : 25ms;
  is_settled = system_clock::now().time_since_epoch() >
               seconds(changed.tv_sec) + nanoseconds(changed.tv_nsec) + tick;
}

}  // namespace keel::core
