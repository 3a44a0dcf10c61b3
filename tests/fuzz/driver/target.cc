#include "tests/fuzz/driver/target.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>

namespace keel::fuzz {

void expect(bool holds, std::string_view promise) {
  if (holds) return;
  std::cerr << "Broken promise: " << promise << '\n';
  std::abort();
}

const std::string& scratch_folder() {
  static const struct Folder {
    Folder() { expect(mkdtemp(path.data()) != nullptr, "a temporary folder can be made"); }
    ~Folder() {
      std::error_code ignored;
      std::filesystem::remove_all(path, ignored);
    }
    std::string path = std::filesystem::temp_directory_path() / "keel-fuzz-XXXXXX";
  } kFolder;
  return kFolder.path;
}

std::string write_bytes(const std::string& path, std::string_view bytes) {
  unlink(path.c_str());  // Some file systems flush a file that is truncated and written again.
  std::ofstream file(path, std::ios::binary);
  expect(!(file << bytes << std::flush).fail(), "a temporary file can be written");
  return path;
}

std::string read_bytes(const std::string& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return std::move(bytes).str();
}

}  // namespace keel::fuzz
