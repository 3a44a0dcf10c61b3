#include <array>
#include <atomic>
#include <chrono>
#include <cinttypes>
#include <cstdio>

#include "base/platform/file.h"
#include "base/platform/path.h"
#include "base/platform/process.h"

namespace keel::platform {

// The time tells it from what a killed process of the same id has left.
std::string unique_file_name() {
  static std::atomic<uint32_t> counter = 0;
  const auto now = std::chrono::steady_clock::now().time_since_epoch().count();
  std::array<char, 33> name{};
  std::snprintf(name.data(), name.size(), "%08" PRIx32 "%016" PRIx64 "%08" PRIx32,
                static_cast<uint32_t>(process_id()), static_cast<uint64_t>(now), counter++);
  return name.data();
}

std::error_code replace_file(const std::string& path, std::string_view content,
                             File::Readers readers) {
  namespace fs = std::filesystem;
  // All that needs memory comes first, so that no failure leaves the draft behind.
  const std::string draft = path + "." + unique_file_name() + ".part";
  const fs::path draft_path = path_from_utf8(draft);
  std::error_code ignored;
  const fs::file_status old = fs::symlink_status(path_from_utf8(path), ignored);

  const File file(draft, File::Mode::kCreateNew, readers);
  if (!file) return last_error();
  if (fs::is_regular_file(old) && readers == File::Readers::kAnyone)
    fs::permissions(draft_path, old.permissions(), ignored);
  if (file.write_at(0, content.data(), content.size()) && file.sync() && rename_file(draft, path))
    return {};
  const std::error_code error = last_error();
  remove_file(draft);
  return error;
}

}  // namespace keel::platform
