#include "base/error.h"

#include <array>
#include <cstdio>

#include "base/utf8.h"

namespace keel::core {
namespace {

constexpr size_t kLongestQuote = 200;

// The length of the printable UTF-8 character that `text` begins with, or 0.
size_t printable_length(std::string_view text) {
  const std::optional<Utf8Character> first = first_character(text);
  if (!first) return 0;
  const char32_t code = first->code;
  const bool is_control = code < 0x20 || (code >= 0x7f && code < 0xa0);
  const bool changes_line_or_direction =
      (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return is_control || changes_line_or_direction ? 0 : first->bytes;
}

}  // namespace

void append(std::string& text, std::string_view part) { text += part; }

void append(std::string& text, Quoted part) {
  text += '\'';
  size_t at = 0;
  while (at < part.text.size() && at < kLongestQuote) {
    if (const size_t length = printable_length(part.text.substr(at)); length != 0) {
      text += part.text.substr(at, length);
      at += length;
    } else {
      constexpr std::string_view kDigits = "0123456789abcdef";
      const auto byte = static_cast<unsigned char>(part.text[at++]);
      text += {'\\', 'x', kDigits[byte >> 4], kDigits[byte & 15]};
    }
  }
  text += at < part.text.size() ? "...'" : "'";
}

void append_number(std::string& text, int64_t number) { text += std::to_string(number); }

void append_number(std::string& text, uint64_t number) { text += std::to_string(number); }

void append_number(std::string& text, double number) {
  std::array<char, 32> digits{};
  text.append(digits.data(), std::snprintf(digits.data(), digits.size(), "%g", number));
}

void throw_error(keel_status status, const std::string& message) { throw Error(status, message); }

}  // namespace keel::core
