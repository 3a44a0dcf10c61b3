#include "base/platform/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string_view>

#include "base/platform/posix/specifics.h"

namespace keel::platform {
namespace {

int descriptor_of(const File& file) { return static_cast<int>(file.handle()); }

int flags_of(File::Mode mode) {
  switch (mode) {
    case File::Mode::kReadThroughLinks: return O_RDONLY;
    case File::Mode::kRead: return O_RDONLY | O_NOFOLLOW;
    case File::Mode::kOpenOrCreate: return O_RDWR | O_NOFOLLOW | O_CREAT;
    case File::Mode::kCreateNew: return O_RDWR | O_NOFOLLOW | O_CREAT | O_EXCL;
  }
  return O_RDONLY;
}

FileStatus::Time time_of(const timespec& time) {
  // Any time can be given to a file, so the sum may wrap around.
  const uint64_t nanoseconds = static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec;
  return FileStatus::Time(std::chrono::nanoseconds(static_cast<int64_t>(nanoseconds)));
}

// A write past the limit raises SIGXFSZ, which ends the process unless the app handles it.
bool is_within_size_limit(uint64_t end) {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY ||
         end <= limit.rlim_cur;
}

}  // namespace

std::error_code last_error() { return {errno, std::generic_category()}; }

File::File(const std::string& path, Mode mode, Readers readers)
    : handle_(open(path.c_str(), flags_of(mode) | O_CLOEXEC | O_NONBLOCK,
                   readers == Readers::kOwner ? 0600 : 0644)),
      is_owned_(handle_ != kNoHandle) {}

File File::borrow(int descriptor) { return {descriptor, false}; }

File::~File() {
  if (is_owned_) close(descriptor_of(*this));
}

std::optional<FileStatus> File::status() const {
  using Type = std::filesystem::file_type;
  struct stat status{};
  if (fstat(descriptor_of(*this), &status) != 0) return std::nullopt;
  return FileStatus{.type = S_ISREG(status.st_mode)   ? Type::regular
                            : S_ISDIR(status.st_mode) ? Type::directory
                                                      : Type::unknown,
                    .device = static_cast<uint64_t>(status.st_dev),
                    .inode = status.st_ino,
                    .bytes = static_cast<uint64_t>(status.st_size),
                    .modified = time_of(modification_time(status)),
                    .changed = time_of(status_change_time(status))};
}

bool File::read_at(uint64_t offset, void* data, size_t bytes) const {
  return pread(descriptor_of(*this), data, bytes, static_cast<off_t>(offset)) ==
         static_cast<ssize_t>(bytes);
}

bool File::write_at(uint64_t offset, const void* data, size_t bytes) const {
  if (!is_within_size_limit(offset + bytes)) {
    errno = EFBIG;
    return false;
  }
  for (size_t done = 0; done < bytes;) {
    const ssize_t count = pwrite(descriptor_of(*this), static_cast<const char*>(data) + done,
                                 bytes - done, static_cast<off_t>(offset + done));
    if (count <= 0 && errno != EINTR) return false;
    if (count > 0) done += static_cast<size_t>(count);
  }
  return true;
}

bool File::truncate(uint64_t bytes) const {
  return ftruncate(descriptor_of(*this), static_cast<off_t>(bytes)) == 0;
}

bool File::sync() const { return sync_descriptor(descriptor_of(*this)); }

bool File::try_lock() const { return flock(descriptor_of(*this), LOCK_EX | LOCK_NB) == 0; }

bool rename_file(const std::string& from, const std::string& to) {
  return std::rename(from.c_str(), to.c_str()) == 0;
}

bool remove_file(const std::string& path) { return unlink(path.c_str()) == 0; }

std::optional<std::vector<std::string>> list_folder(const std::string& path) {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(path.c_str()), closedir);
  if (folder == nullptr) return std::nullopt;
  std::vector<std::string> names;
  while (true) {
    errno = 0;
    const dirent* entry = readdir(folder.get());
    if (entry == nullptr) return errno == 0 ? std::optional(std::move(names)) : std::nullopt;
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
}

bool sync_folder(const std::string& path) {
  const File folder(path, File::Mode::kReadThroughLinks);
  return folder && (folder.sync() || errno == EINVAL);  // Some file systems cannot.
}

std::optional<std::string> make_temporary_folder(const std::string& name_prefix) {
  std::error_code error;
  std::string path = std::filesystem::temp_directory_path(error) / (name_prefix + "XXXXXX");
  errno = error.value();
  if (error || mkdtemp(path.data()) == nullptr) return std::nullopt;
  return path;
}

}  // namespace keel::platform
