// Parsing and formatting of small pieces of text.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace keel::tools {

// Spells out control characters and invalid UTF-8, so that a terminal shows them and does not obey.
std::string printable(std::string_view text);
// The same, but line breaks stay.
std::string printable_lines(std::string_view text);
bool is_utf8(std::string_view text);
// A number that is no character becomes U+FFFD.
std::string to_utf8(char32_t code);
size_t character_count(std::string_view utf8);
// At most `width` characters of the text, with "..." for its middle.
std::string shortened(std::string_view utf8, size_t width);

std::string lower_case(std::string_view text);
std::string_view trimmed(std::string_view text);
// Empty text has no parts.
std::vector<std::string_view> split(std::string_view text, char separator);

template <typename Range>
std::string join(const Range& parts, std::string_view separator) {
  std::string joined;
  std::string_view before;
  for (const auto& part : parts) {
    joined += fmt::format("{}{}", before, part);
    before = separator;
  }
  return joined;
}

std::optional<int64_t> parse_integer(std::string_view text);
// Finite numbers only.
std::optional<double> parse_number(std::string_view text);

std::string format_bytes(double bytes);
std::string format_duration(double milliseconds);
std::string format_percent(double share);
// "1 step", "2 steps"
std::string counted(size_t count, std::string_view noun);

}  // namespace keel::tools
