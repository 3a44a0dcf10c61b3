#include "src/tools/common/text.h"

#include <utf8proc.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>

namespace keel::tools {
namespace {

bool is_continuation(char byte) { return (byte & 0xc0) == 0x80; }

struct Character {
  char32_t code = 0;
  size_t length = 0;  // Zero if the bytes are not UTF-8.
};

Character first_character(std::string_view text) {
  utf8proc_int32_t code = 0;
  const utf8proc_ssize_t length = utf8proc_iterate(
      reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code);
  return length > 0 ? Character{static_cast<char32_t>(code), static_cast<size_t>(length)}
                    : Character{};
}

// Line separators and changes of writing direction count too.
bool is_control(char32_t code) {
  return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069);
}

// Where the character with this number begins.
size_t offset_of(std::string_view utf8, size_t character) {
  for (size_t i = 0; i < utf8.size(); ++i) {
    if (!is_continuation(utf8[i]) && character-- == 0) return i;
  }
  return utf8.size();
}

std::string with_three_digits(double value, std::string_view unit) {
  const double size = std::abs(value);
  return fmt::format("{:.{}f} {}", value, size >= 100 ? 0 : size >= 10 ? 1 : 2, unit);
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const auto [code, length] = first_character(text);
    if (length == 0 || (length == 1 && is_control(code))) {
      result += fmt::format("\\x{:02x}", static_cast<uint8_t>(text[0]));
    } else if (is_control(code)) {
      result += fmt::format("\\u{:04x}", static_cast<uint32_t>(code));
    } else {
      result += text.substr(0, length);
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

std::string printable_lines(std::string_view text) {
  std::vector<std::string> lines;
  for (const std::string_view line : split(text, '\n')) lines.push_back(printable(line));
  return join(lines, "\n");
}

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const size_t length = first_character(text).length;
    if (length == 0) return false;
    text.remove_prefix(length);
  }
  return true;
}

std::string to_utf8(char32_t code) {
  const auto number = static_cast<utf8proc_int32_t>(code);
  utf8proc_uint8_t bytes[4];
  return {bytes,
          bytes + utf8proc_encode_char(utf8proc_codepoint_valid(number) ? number : 0xfffd, bytes)};
}

size_t character_count(std::string_view utf8) {
  return utf8.size() - std::count_if(utf8.begin(), utf8.end(), is_continuation);
}

std::string shortened(std::string_view utf8, size_t width) {
  const size_t count = character_count(utf8);
  if (count <= width) return std::string(utf8);
  const size_t head = (width - 3) / 2;
  const size_t tail = width - 3 - head;
  return fmt::format("{}...{}", utf8.substr(0, offset_of(utf8, head)),
                     utf8.substr(offset_of(utf8, count - tail)));
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& each : result) {
    if (each >= 'A' && each <= 'Z') each += 'a' - 'A';
  }
  return result;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpace);
  if (first == text.npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) + 1 - first);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t begin = 0; !text.empty() && begin <= text.size();) {
    const size_t end = std::min(text.find(separator, begin), text.size());
    parts.push_back(text.substr(begin, end - begin));
    begin = end + 1;
  }
  return parts;
}

std::optional<int64_t> parse_integer(std::string_view text) {
  text = trimmed(text);
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

// The C++ libraries of Android and of macOS 13 have no from_chars for floats. The program stays in
// the C locale, and takes no hexadecimal.
std::optional<double> parse_number(std::string_view text) {
  const std::string number(trimmed(text));
  if (number.empty() || number.find_first_of("xX") != std::string::npos) return std::nullopt;
  char* end = nullptr;
  const double value = std::strtod(number.c_str(), &end);
  if (!std::isfinite(value) || end != number.c_str() + number.size()) return std::nullopt;
  return value;
}

std::string format_bytes(double bytes) {
  if (bytes < 0x1p10) return fmt::format("{:.0f} B", bytes);
  if (bytes < 0x1p20) return with_three_digits(bytes / 0x1p10, "KiB");
  if (bytes < 0x1p30) return with_three_digits(bytes / 0x1p20, "MiB");
  return with_three_digits(bytes / 0x1p30, "GiB");
}

std::string format_duration(double milliseconds) {
  if (std::abs(milliseconds) < 1) return with_three_digits(milliseconds * 1e3, "us");
  if (std::abs(milliseconds) < 1e3) return with_three_digits(milliseconds, "ms");
  return with_three_digits(milliseconds / 1e3, "s");
}

std::string format_percent(double share) { return fmt::format("{:.1f}%", 100 * share); }

std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : noun.ends_with('s') ? "es" : "s");
}

}  // namespace keel::tools
