#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "base/function_ref.h"

namespace keel::core {

// Writes JSON in ASCII, whatever the locale. A JSON library would outweigh the rest of this folder.
class JsonWriter {
 public:
  void object(FunctionRef<void()> write_members) { enclose('{', write_members, '}'); }
  void array(FunctionRef<void()> write_items) { enclose('[', write_items, ']'); }
  // The next value is this member's.
  JsonWriter& key(std::string_view name);

  // Bytes that are not UTF-8 become U+FFFD.
  void text(std::string_view value);
  // With nine significant digits. It must be finite and not negative.
  void number(double value);
  void integer(std::integral auto value) { literal(concat(value)); }
  void boolean(bool value) { literal(value ? "true" : "false"); }
  void null() { literal("null"); }

  std::string finish() && { return std::move(json_) + '\n'; }

 private:
  void literal(std::string_view spelling);
  void enclose(char opening, FunctionRef<void()> write_content, char closing);
  void escape(char32_t code);

  std::string json_;
  bool needs_comma_ = false;
};

}  // namespace keel::core
