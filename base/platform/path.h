// Keel keeps paths in UTF-8. On Windows, std::filesystem would take a string to be in the app's
// code page.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace keel::platform {

inline std::filesystem::path path_from_utf8(std::string_view text) {
  return std::u8string(text.begin(), text.end());
}

inline std::string path_to_utf8(const std::filesystem::path& path) {
  const std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}

}  // namespace keel::platform
