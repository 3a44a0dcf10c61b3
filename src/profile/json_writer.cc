#include "src/profile/json_writer.h"

#include <algorithm>
#include <cmath>

#include "base/utf8.h"

namespace keel::core {

JsonWriter& JsonWriter::key(std::string_view name) {
  text(name);
  json_ += ':';
  needs_comma_ = false;
  return *this;
}

void JsonWriter::text(std::string_view value) {
  constexpr Utf8Character kReplacement{0xfffd, 1};
  literal("\"");
  while (!value.empty()) {
    const auto [code, bytes] = first_character(value).value_or(kReplacement);
    value.remove_prefix(bytes);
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
