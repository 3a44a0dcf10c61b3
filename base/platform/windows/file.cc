#include "base/platform/file.h"

#include <io.h>

#include <algorithm>
#include <cstdlib>
#include <random>

#include "base/platform/path.h"
#include "base/platform/windows/win32.h"

// The C library has it, but MinGW's headers do not.
extern "C" _invalid_parameter_handler _set_thread_local_invalid_parameter_handler(
    _invalid_parameter_handler handler);

namespace keel::platform {
namespace {

HANDLE handle_of(const File& file) { return reinterpret_cast<HANDLE>(file.handle()); }

bool is_link(HANDLE file) {
  FILE_ATTRIBUTE_TAG_INFO info{};
  return GetFileInformationByHandleEx(file, FileAttributeTagInfo, &info, sizeof(info)) &&
         (info.FileAttributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0 &&
         IsReparseTagNameSurrogate(info.ReparseTag);
}

HANDLE open_file(const std::string& path, File::Mode mode) {
  using enum File::Mode;
  const bool writes = mode == kOpenOrCreate || mode == kCreateNew;
  const bool follows_links = mode == kReadThroughLinks;
  const DWORD creation = mode == kCreateNew ? CREATE_NEW : writes ? OPEN_ALWAYS : OPEN_EXISTING;
  // As on other systems, an open file can be renamed or removed, and a folder can be opened.
  const HANDLE file = CreateFileW(
      WidePath(path).c_str(), GENERIC_READ | (writes ? GENERIC_WRITE : 0),
      FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr, creation,
      FILE_FLAG_BACKUP_SEMANTICS | (follows_links ? 0 : FILE_FLAG_OPEN_REPARSE_POINT), nullptr);
  if (file == INVALID_HANDLE_VALUE || follows_links || !is_link(file)) return file;
  CloseHandle(file);
  SetLastError(ERROR_ACCESS_DENIED);
  return INVALID_HANDLE_VALUE;
}

// Windows counts tenths of microseconds from 1601.
FileStatus::Time time_of(LARGE_INTEGER ticks) {
  constexpr uint64_t kTicksBefore1970 = 116'444'736'000'000'000;
  const uint64_t nanoseconds = (static_cast<uint64_t>(ticks.QuadPart) - kTicksBefore1970) * 100;
  return FileStatus::Time(std::chrono::nanoseconds(static_cast<int64_t>(nanoseconds)));
}

OVERLAPPED position(uint64_t offset) {
  OVERLAPPED place{};
  place.Offset = static_cast<DWORD>(offset);
  place.OffsetHigh = static_cast<DWORD>(offset >> 32);
  return place;
}

// `transfer` is ReadFile or WriteFile, which take less than 4 GiB at a time.
template <typename Transfer, typename Byte>
bool transfer_at(Transfer transfer, HANDLE file, uint64_t offset, Byte* data, size_t bytes) {
  constexpr size_t kMostAtOnce = size_t{1} << 30;
  for (size_t done = 0; done < bytes;) {
    OVERLAPPED place = position(offset + done);
    DWORD count = 0;
    const auto asked = static_cast<DWORD>(std::min(bytes - done, kMostAtOnce));
    if (!transfer(file, data + done, asked, &count, &place) || count == 0) return false;
    done += count;
  }
  return true;
}

}  // namespace

std::error_code last_error() {
  const DWORD error = GetLastError();
  if (error == ERROR_LOCK_VIOLATION) return make_error_code(std::errc::operation_would_block);
  // Where POSIX has the same error, its words are used, so that messages are the same everywhere.
  const auto condition = std::system_category().default_error_condition(static_cast<int>(error));
  return {condition.value(), condition.category()};
}

// A new file has the readers of its folder.
File::File(const std::string& path, Mode mode, Readers /*readers*/)
    : handle_(reinterpret_cast<Handle>(open_file(path, mode))), is_owned_(handle_ != kNoHandle) {}

File File::borrow(int descriptor) {
  // The C library's own answer to a descriptor that is not open is to end the process.
  const _invalid_parameter_handler earlier = _set_thread_local_invalid_parameter_handler(
      [](const wchar_t*, const wchar_t*, const wchar_t*, unsigned, uintptr_t) {});
  const Handle handle = _get_osfhandle(descriptor);
  _set_thread_local_invalid_parameter_handler(earlier);
  return {handle, false};
}

File::~File() {
  if (is_owned_) HandleCloser()(handle_of(*this));
}

std::optional<FileStatus> File::status() const {
  using Type = std::filesystem::file_type;
  const DWORD kind = GetFileType(handle_of(*this));
  if (kind == FILE_TYPE_CHAR || kind == FILE_TYPE_PIPE) return FileStatus{.type = Type::unknown};
  BY_HANDLE_FILE_INFORMATION info{};
  FILE_BASIC_INFO times{};
  if (!GetFileInformationByHandle(handle_of(*this), &info) ||
      !GetFileInformationByHandleEx(handle_of(*this), FileBasicInfo, &times, sizeof(times))) {
    return std::nullopt;
  }
  const bool is_folder = (info.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
  return FileStatus{.type = is_folder ? Type::directory : Type::regular,
                    .device = info.dwVolumeSerialNumber,
                    .inode = uint64_t{info.nFileIndexHigh} << 32 | info.nFileIndexLow,
                    .bytes = uint64_t{info.nFileSizeHigh} << 32 | info.nFileSizeLow,
                    .modified = time_of(times.LastWriteTime),
                    .changed = time_of(times.ChangeTime)};
}

bool File::read_at(uint64_t offset, void* data, size_t bytes) const {
  return transfer_at(ReadFile, handle_of(*this), offset, static_cast<std::byte*>(data), bytes);
}

bool File::write_at(uint64_t offset, const void* data, size_t bytes) const {
  return transfer_at(WriteFile, handle_of(*this), offset, static_cast<const std::byte*>(data),
                     bytes);
}

bool File::truncate(uint64_t bytes) const {
  // While a file is mapped, even its present size may be refused.
  if (const auto now = status(); now && now->bytes == bytes) return true;
  FILE_END_OF_FILE_INFO end{};
  end.EndOfFile.QuadPart = static_cast<LONGLONG>(bytes);
  return SetFileInformationByHandle(handle_of(*this), FileEndOfFileInfo, &end, sizeof(end));
}

bool File::sync() const { return FlushFileBuffers(handle_of(*this)); }

// Others cannot read a locked range, so the lock is on a byte that no file reaches.
bool File::try_lock() const {
  OVERLAPPED place = position(uint64_t{1} << 62);
  return LockFileEx(handle_of(*this), LOCKFILE_EXCLUSIVE_LOCK | LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0,
                    &place);
}

bool rename_file(const std::string& from, const std::string& to) {
  return MoveFileExW(WidePath(from).c_str(), WidePath(to).c_str(),
                     MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH);
}

bool remove_file(const std::string& path) { return DeleteFileW(WidePath(path).c_str()); }

std::optional<std::vector<std::string>> list_folder(const std::string& path) {
  WIN32_FIND_DATAW entry{};
  const HANDLE first = FindFirstFileW(WidePath(path + "\\*").c_str(), &entry);
  if (first == INVALID_HANDLE_VALUE) return std::nullopt;
  const std::unique_ptr<void, decltype(&FindClose)> search(first, FindClose);
  std::vector<std::string> names;
  do {
    std::array<char, 3 * MAX_PATH> name{};
    WideCharToMultiByte(CP_UTF8, 0, entry.cFileName, -1, name.data(), name.size(), nullptr,
                        nullptr);
    const std::string_view text = name.data();
    if (text != "." && text != "..") names.emplace_back(text);
  } while (FindNextFileW(search.get(), &entry));
  return GetLastError() == ERROR_NO_MORE_FILES ? std::optional(std::move(names)) : std::nullopt;
}

// Renaming is written through already, and a folder has no call of its own.
bool sync_folder(const std::string& /*path*/) { return true; }

// The folder of temporary files is the user's own.
std::optional<std::string> make_temporary_folder(const std::string& name_prefix) {
  std::array<wchar_t, MAX_PATH + 1> parent{};
  if (GetTempPathW(parent.size(), parent.data()) == 0) return std::nullopt;
  std::random_device random;
  while (true) {
    std::string path = path_to_utf8(parent.data()) + name_prefix + std::to_string(random());
    if (CreateDirectoryW(WidePath(path).c_str(), nullptr)) return path;
    if (GetLastError() != ERROR_ALREADY_EXISTS) return std::nullopt;
  }
}

std::string boot_id() { return {}; }

}  // namespace keel::platform
