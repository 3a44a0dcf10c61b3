#include "src/tools/io/size_limit.h"

#include <filesystem>

#include "src/tools/common/failure.h"
#include "src/tools/common/text.h"
#include "src/tools/io/files.h"

namespace keel::tools {

std::string read_file_within(const std::string& path, SizeLimit limit) {
  const auto require_within_limit = [&](size_t size) {
    if (size <= limit.bytes) return;
    reject("{}: it is larger than {}, the most for {}", path,
           format_bytes(static_cast<double>(limit.bytes)), limit.subject);
  };
  FileStream file(path, "rb");
  std::string bytes;
  std::error_code has_no_size;
  if (const size_t size = std::filesystem::file_size(path, has_no_size); !has_no_size) {
    require_within_limit(size);
    bytes.reserve(size);
  }
  file.read(bytes, limit.bytes + 1);
  require_within_limit(bytes.size());
  return bytes;
}

}  // namespace keel::tools
