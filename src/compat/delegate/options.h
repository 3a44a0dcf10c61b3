#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace keel::delegate {

// docs/migrating.md describes them.
struct Options {
  // Throws for an unknown key or a bad value.
  void set(std::string_view key, std::string_view value);

  std::string model_path;
  std::string cache_dir;
  std::string profile_path;
  int32_t threads = 0;  // 0 for the interpreter's.
};

}  // namespace keel::delegate
