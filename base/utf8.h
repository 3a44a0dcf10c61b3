#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace keel::core {

struct Utf8Character {
  char32_t code;
  size_t bytes;
};

// Nothing if `text`, which must not be empty, does not begin with valid UTF-8.
inline std::optional<Utf8Character> first_character(std::string_view text) {
  constexpr char32_t kLeastOfLength[] = {0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<uint8_t>(text[0]);
  const size_t length = std::countl_one(lead);
  if (length == 0) return Utf8Character{lead, 1};
  if (length == 1 || length > 4 || length > text.size()) return std::nullopt;
  char32_t code = lead & (0x7f >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xc0) != 0x80) return std::nullopt;
    code = code << 6 | (byte & 0x3f);
  }
  const bool is_surrogate = code >= 0xd800 && code < 0xe000;
  if (code < kLeastOfLength[length] || code > 0x10ffff || is_surrogate) return std::nullopt;
  return Utf8Character{code, length};
}

}  // namespace keel::core
