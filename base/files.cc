#include "base/files.h"

#include <array>
#include <cinttypes>
#include <cstdio>

#include "base/error.h"

namespace keel::core {
namespace {

[[noreturn]] void fail_io(std::error_code error, const char* action, std::string_view path) {
  fail(KEEL_IO_ERROR, "cannot ", action, " ", Quoted{path}, ": ", error.message());
}

}  // namespace

void require_io(bool succeeded, const char* action, std::string_view path) {
  if (!succeeded) fail_io(platform::last_error(), action, path);
}

void write_atomically(const std::string& path, std::string_view content,
                      platform::File::Readers readers) {
  if (const std::error_code error = platform::replace_file(path, content, readers))
    fail_io(error, "write", path);
}

std::string file_name_of(const Digest& digest) {
  std::array<char, 33> name{};
  std::snprintf(name.data(), name.size(), "%016" PRIx64 "%016" PRIx64, digest.high, digest.low);
  return name.data();
}

}  // namespace keel::core
