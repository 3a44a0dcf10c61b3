#include "src/tools/eval/prediction_file.h"

#include "src/tools/common/failure.h"

namespace keel::tools {
namespace {

uint64_t size_of_first_lines(const std::string& path, int64_t count) {
  uint64_t size = 0;
  int64_t found = 0;
  if (is_regular_file(path)) {
    FileStream file(path, "rb");
    for (std::string line; found < count && file.read_line(line) && line.ends_with('\n'); ++found) {
      size += line.size();
    }
  }
  if (found == count) return size;
  reject(
      "{} has {} predictions, but the checkpoint has scored {} files; delete the checkpoint to "
      "start again",
      path, found, count);
}

}  // namespace

FileStream open_prediction_file(const std::string& path, int64_t kept) {
  if (kept == 0) return {path, "wb"};
  truncate_file(path, size_of_first_lines(path, kept));
  return {path, "ab"};
}

}  // namespace keel::tools
