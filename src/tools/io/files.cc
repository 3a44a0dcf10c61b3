#include "src/tools/io/files.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>

#include "base/platform/file.h"
#include "src/tools/common/failure.h"
#include "src/tools/common/text.h"

namespace keel::tools {

FileStream::FileStream(const std::string& path, const char* mode)
    : path_(path), file_(std::fopen(path.c_str(), mode)) {
  if (!file_) fail(mode[0] == 'r' ? "read" : "write");
}

void FileStream::fail(std::string_view action) const {
  throw Error(KEEL_IO_ERROR, fmt::format("cannot {} {}: {}", action, path_, std::strerror(errno)));
}

void FileStream::read(std::string& bytes, size_t most) {
  char block[1 << 16];
  while (const size_t count = std::fread(block, 1, std::min(sizeof block, most), file_.get())) {
    bytes.append(block, count);
    most -= count;
  }
  if (std::ferror(file_.get()) != 0) fail("read");
}

bool FileStream::read_line(std::string& line) {
  line.clear();
  for (int each = 0; each != '\n' && (each = std::getc(file_.get())) != EOF;) {
    line += static_cast<char>(each);
  }
  if (std::ferror(file_.get()) != 0) fail("read");
  return !line.empty();
}

void FileStream::write(std::string_view bytes) {
  if (bytes.empty()) return;
  const size_t written = std::fwrite(bytes.data(), 1, bytes.size(), file_.get());
  if (written != bytes.size() || std::fflush(file_.get()) != 0) fail("write");
}

std::string read_file(const std::string& path) {
  std::string bytes;
  FileStream(path, "rb").read(bytes);
  return bytes;
}

// Renaming would put a file in the place of a link, a pipe or a device.
void write_file(const std::string& path, std::string_view bytes) {
  std::error_code ignored;
  const std::filesystem::file_status old = std::filesystem::symlink_status(path, ignored);
  if (exists(old) && !std::filesystem::is_regular_file(old))
    return FileStream(path, "wb").write(bytes);
  if (const auto error = platform::replace_file(path, bytes, platform::File::Readers::kAnyone))
    throw Error(KEEL_IO_ERROR, fmt::format("cannot write {}: {}", path, error.message()));
}

void truncate_file(const std::string& path, uint64_t size) {
  std::error_code error;
  std::filesystem::resize_file(path, size, error);
  if (error) throw Error(KEEL_IO_ERROR, fmt::format("cannot write {}: {}", path, error.message()));
}

bool path_exists(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

bool is_folder(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

bool is_regular_file(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored);
}

bool is_link(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_symlink(path, ignored);
}

void make_folder(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) {
    throw Error(KEEL_IO_ERROR, fmt::format("cannot make the folder {}: {}", path, error.message()));
  }
}

std::string extension_of(std::string_view path) {
  return lower_case(std::filesystem::path(path).extension().string());
}

std::string without_extension(const std::string& path) {
  return path.substr(0, path.size() - extension_of(path).size());
}

std::string folder_of(const std::string& path) {
  return std::filesystem::path(path).parent_path().string();
}

std::string join_paths(const std::string& folder, const std::string& name) {
  return (std::filesystem::path(folder) / name).string();
}

FolderListing list_folder(const std::string& path) {
  FolderListing listing;
  std::error_code error;
  for (std::filesystem::directory_iterator each(path, error); !error && each != end(each);
       each.increment(error)) {
    std::error_code ignored;
    (each->is_directory(ignored) ? listing.folders : listing.files)
        .push_back(each->path().filename().string());
  }
  if (error) reject("cannot list {}: {}", path, error.message());
  std::sort(listing.files.begin(), listing.files.end());
  std::sort(listing.folders.begin(), listing.folders.end());
  return listing;
}

FolderListing list_without_litter(const std::string& path) {
  const auto is_litter = [](const std::string& name) {
    const std::string lower = lower_case(name);
    return name.starts_with('.') || name == "__MACOSX" || lower == "thumbs.db" ||
           lower == "desktop.ini";
  };
  FolderListing listing = list_folder(path);
  std::erase_if(listing.files, is_litter);
  std::erase_if(listing.folders, is_litter);
  return listing;
}

TemporaryFolder::TemporaryFolder(const std::string& name_prefix)
    : path_(platform::make_temporary_folder(name_prefix).value_or("")) {
  if (path_.empty()) reject("cannot make a temporary folder: {}", platform::last_error().message());
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace keel::tools
