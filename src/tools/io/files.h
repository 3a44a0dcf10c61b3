// Files and folders. A failure names the file and the system's reason.
#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace keel::tools {

class FileStream {
 public:
  // `mode` is that of fopen.
  FileStream(const std::string& path, const char* mode);

  // Appends up to `most` bytes.
  void read(std::string& bytes, size_t most = SIZE_MAX);
  // False at the end of the file. The line keeps its '\n', if it has one.
  bool read_line(std::string& line);
  // The bytes reach the system before this returns.
  void write(std::string_view bytes);

 private:
  struct Close {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  [[noreturn]] void fail(std::string_view action) const;

  std::string path_;
  std::unique_ptr<std::FILE, Close> file_;
};

std::string read_file(const std::string& path);
// If it fails or the process is killed, a regular file keeps its old content.
void write_file(const std::string& path, std::string_view bytes);
void truncate_file(const std::string& path, uint64_t size);
bool path_exists(const std::string& path);
bool is_folder(const std::string& path);
bool is_regular_file(const std::string& path);
bool is_link(const std::string& path);
void make_folder(const std::string& path);
// In lower case, with its dot.
std::string extension_of(std::string_view path);
std::string without_extension(const std::string& path);
std::string folder_of(const std::string& path);
// An absolute `name` stays as it is.
std::string join_paths(const std::string& folder, const std::string& name);

// Sorted names. A broken link counts as a file.
struct FolderListing {
  std::vector<std::string> files;
  std::vector<std::string> folders;
};

FolderListing list_folder(const std::string& path);
// Leaves out what file managers and archivers leave behind, and all that is hidden.
FolderListing list_without_litter(const std::string& path);

// A new folder that only this user can enter. It goes with this object, and so does all in it.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(const std::string& name_prefix);
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace keel::tools
