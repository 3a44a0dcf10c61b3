#include "src/profile/json_writer.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace keel::core {
namespace {

// Removes the first character, or the first byte if that begins none.
char32_t take_character(std::string_view& text) {
  constexpr char32_t kReplacement = 0xfffd;
  constexpr char32_t kLeastOfLength[] = {0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<uint8_t>(text[0]);
  const size_t length = std::countl_one(lead);
  text.remove_prefix(1);
  if (length == 0) return lead;
  if (length == 1 || length > 4 || length - 1 > text.size()) return kReplacement;
  char32_t code = lead & (0x7f >> length);
  for (const char byte : text.substr(0, length - 1)) {
    if ((byte & 0xc0) != 0x80) return kReplacement;
    code = code << 6 | (byte & 0x3f);
  }
  const bool is_surrogate = code >= 0xd800 && code < 0xe000;
  if (code < kLeastOfLength[length] || code > 0x10ffff || is_surrogate) return kReplacement;
  text.remove_prefix(length - 1);
  return code;
}

}  // namespace

JsonWriter& JsonWriter::key(std::string_view name) {
  text(name);
  json_ += ':';
  needs_comma_ = false;
  return *this;
}

void JsonWriter::text(std::string_view value) {
  literal("\"");
  while (!value.empty()) {
    const char32_t code = take_character(value);
    if (code >= 0x10000) {
      escape(0xd800 + ((code - 0x10000) >> 10));
      escape(0xdc00 + (code & 0x3ff));
    } else if (code < ' ' || code > '~' || code == '"' || code == '\\') {
      escape(code);
    } else {
      json_ += static_cast<char>(code);
    }
  }
  json_ += '"';
}

void JsonWriter::number(double value) {
  constexpr size_t kMostDecimals = 18;
  size_t decimals = 0;
  for (; value < 1e8 && decimals < kMostDecimals; ++decimals) value *= 10;
  std::string digits = concat(std::llround(value));
  digits.insert(0, decimals + 1 - std::min(digits.size(), decimals + 1), '0');
  digits.insert(digits.size() - decimals, ".");
  digits.erase(digits.find_last_not_of('0') + 1);
  literal(digits.back() == '.' ? digits + '0' : digits);
}

void JsonWriter::literal(std::string_view spelling) {
  if (std::exchange(needs_comma_, true)) json_ += ',';
  json_ += spelling;
}

void JsonWriter::enclose(char opening, FunctionRef<void()> write_content, char closing) {
  literal({&opening, 1});
  needs_comma_ = false;
  write_content();
  json_ += closing;
  needs_comma_ = true;
}

void JsonWriter::escape(char32_t code) {
  json_ += "\\u";
  for (int shift = 12; shift >= 0; shift -= 4) json_ += "0123456789abcdef"[code >> shift & 15];
}

}  // namespace keel::core
