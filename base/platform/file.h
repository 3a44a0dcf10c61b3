// What std::filesystem and streams lack. Paths are UTF-8. After a function has returned false or
// nothing, last_error() says why.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

namespace keel::platform {

// Of this thread's latest call to the system that failed.
std::error_code last_error();

struct FileStatus {
  using Time = std::chrono::sys_time<std::chrono::nanoseconds>;

  std::filesystem::file_type type;  // regular, directory or unknown.
  // Together they tell a file from all others that exist, whatever its name.
  uint64_t device;
  uint64_t inode;
  uint64_t bytes;
  Time modified;
  Time changed;  // The contents or the attributes. No program can set it back.
};

// An open file. Child processes do not inherit it, and opening never waits, even for a pipe.
class File {
 public:
  // All but the first refuse a symbolic link.
  enum class Mode : uint8_t {
    kReadThroughLinks,
    kRead,
    kOpenOrCreate,  // This and the next also write.
    kCreateNew,     // Fails if the file exists.
  };
  // Who may read a file that is created. On Windows it is whoever may read its folder.
  enum class Readers : uint8_t { kAnyone, kOwner };
  using Handle = intptr_t;

  File(const std::string& path, Mode mode, Readers readers = Readers::kAnyone);
  // Reads through a descriptor of the C library, which stays the caller's.
  static File borrow(int descriptor);
  File(File&& other) noexcept
      : handle_(std::exchange(other.handle_, kNoHandle)),
        is_owned_(std::exchange(other.is_owned_, false)) {}
  ~File();

  // False if opening failed. Every operation then fails too.
  explicit operator bool() const { return handle_ != kNoHandle; }
  // The system's own, for other files of this component.
  Handle handle() const { return handle_; }

  std::optional<FileStatus> status() const;

  // Each says whether all the bytes went through. A write past the process's limit on file size
  // fails with file_too_large: it raises no signal, and the app's handlers are left alone.
  bool read_at(uint64_t offset, void* data, size_t bytes) const;
  bool write_at(uint64_t offset, const void* data, size_t bytes) const;
  // To at most its present size.
  bool truncate(uint64_t bytes) const;
  // Returns once the contents would survive a loss of power.
  bool sync() const;

  // Takes the file's one lock until this object is destroyed or the process ends, however it ends.
  // Fails with operation_would_block while another File has it, in any process.
  bool try_lock() const;

 private:
  static constexpr Handle kNoHandle = -1;

  File(Handle handle, bool is_owned) : handle_(handle), is_owned_(is_owned) {}

  Handle handle_;
  bool is_owned_;
};

// Both work on files that are open or mapped, which keep their contents, and allocate nothing.
// Renaming replaces `to` atomically. Windows may refuse to replace or remove a file that is in use.
bool rename_file(const std::string& from, const std::string& to);
bool remove_file(const std::string& path);

// 32 hexadecimal digits that no other call returns, in any process.
std::string unique_file_name();

// Even after a loss of power, the file has its old content or all of the new. Where anyone may read
// it, it keeps the permissions that it had.
std::error_code replace_file(const std::string& path, std::string_view content,
                             File::Readers readers);

// The names in a folder. Unlike libstdc++'s directory_iterator, it survives a lack of memory.
std::optional<std::vector<std::string>> list_folder(const std::string& path);
// Returns once the names in a folder would survive a loss of power, where the system can tell.
bool sync_folder(const std::string& path);
// Makes a new folder that only this user can enter, among the system's temporary files.
std::optional<std::string> make_temporary_folder(const std::string& name_prefix);

// Changes each time the system starts, and so loses what was not synced. Empty if it is not known.
std::string boot_id();

}  // namespace keel::platform
