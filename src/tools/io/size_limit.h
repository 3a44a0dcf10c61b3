// Reading a whole file of a kind that docs/limits.md gives a largest size.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace keel::tools {

struct SizeLimit {
  size_t bytes;
  std::string_view subject;  // Such as "a saved profile".
};

// Rejects a larger file without reading it, and a pipe as soon as it has given more.
std::string read_file_within(const std::string& path, SizeLimit limit);

}  // namespace keel::tools
