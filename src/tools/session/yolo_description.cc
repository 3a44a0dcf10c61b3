#include "src/tools/session/yolo_description.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "src/tools/common/failure.h"
#include "src/tools/common/text.h"
#include "src/tools/io/files.h"
#include "src/tools/io/formats/csv.h"
#include "src/tools/session/label_file.h"

namespace keel::tools {
namespace {

// Reads the value of one key, from just after its colon.
class ValueReader {
 public:
  explicit ValueReader(std::string_view text) : rest_(text) {}

  std::vector<std::string> read() && {
    bool is_below = skip_blanks();
    if (take("&")) {  // YAML's name for the value.
      take_first(rest_.find_first_of(" \t\r\n"));
      is_below = skip_blanks();
    }
    if (take("[") || take("{")) {
      read_bracketed_items();
    } else if (is_below) {
      read_item_lines();
    } else {
      values_.push_back(read_scalar(",}\r\n"));
    }
    return std::move(values_);
  }

 private:
  bool take(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  std::string_view take_first(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  // With comments. True if that ends a line.
  bool skip_blanks() {
    bool has_ended_line = false;
    for (is_indented_ = false; !rest_.empty();) {
      if (take("#")) {
        take_first(rest_.find_first_of("\r\n"));
      } else if (take("\r") || take("\n")) {
        has_ended_line = true;
        is_indented_ = false;
      } else if (take(" ") || take("\t")) {
        is_indented_ = true;
      } else {
        break;
      }
    }
    return has_ended_line;
  }

  uint32_t read_hex(size_t digits) {
    const std::string_view hex = take_first(digits);
    uint32_t code = 0;
    std::from_chars(hex.data(), hex.data() + hex.size(), code, 16);
    return code;
  }

  std::string read_escape() {
    const std::string_view letter = take_first(1);
    const size_t digits = letter == "x" ? 2 : letter == "u" ? 4 : letter == "U" ? 8 : 0;
    if (letter == "t" || letter == "n" || letter == "r")
      return letter == "t" ? "\t" : letter == "n" ? "\n" : "\r";
    if (digits == 0) return std::string(letter);
    uint32_t code = read_hex(digits);
    if (code >= 0xd800 && code < 0xdc00 && take("\\u")) {  // JSON has surrogate pairs.
      const uint32_t low = read_hex(4);
      if (low >= 0xdc00 && low < 0xe000) code = 0x10000 + ((code - 0xd800) << 10) + low - 0xdc00;
    }
    return to_utf8(code != 0 ? code : 0xfffd);
  }

  std::string read_scalar(std::string_view ends) {
    if (!rest_.starts_with('\'') && !rest_.starts_with('"')) {
      const std::string_view line = rest_.substr(0, rest_.find_first_of(ends));
      return std::string(trimmed(take_first(std::min(line.size(), line.find(" #")))));
    }
    const std::string_view quote = take_first(1);
    std::string text;
    while (!take(quote) || (quote == "'" && rest_.starts_with(quote))) {
      if (rest_.empty())
        reject("the quote before '{}' is not closed", shortened(printable(text), 30));
      text += take("\\") ? read_escape() : std::string(take_first(1));
    }
    return text;
  }

  // ["n01440764", "tench"], as Keras lists ImageNet's classes, is "n01440764 tench".
  std::string read_words() {
    std::vector<std::string> words;
    do {
      skip_blanks();
      words.push_back(read_scalar(",]\r\n"));
      skip_blanks();
    } while (take(","));
    if (!take("]")) reject("the list is not closed after {}", counted(words.size(), "item"));
    return join(words, " ");
  }

  // "cat", or "7: cat", whose number may be in quotes.
  void read_item(std::string_view ends) {
    const std::string_view start = rest_;
    std::optional<int64_t> number = parse_integer(read_scalar(fmt::format(":{}", ends)));
    if (number && take(":")) {
      take_first(rest_.find_first_not_of(" \t"));
    } else {
      number = static_cast<int64_t>(values_.size());
      rest_ = start;
    }
    if (*number < 0 || std::cmp_greater_equal(*number, kMostClasses)) {
      reject("the number {} is outside the limit of {} classes", *number, kMostClasses);
    }
    values_.resize(std::max<size_t>(values_.size(), *number + 1));
    if (!values_[*number].empty()) reject("the number {} has two labels", *number);
    if (rest_.starts_with('{')) reject("item {} is a map, and no name", *number);
    values_[*number] = take("[") ? read_words() : read_scalar(ends);
    expect_utf8(values_[*number]);
  }

  void read_bracketed_items() {
    for (skip_blanks(); !take("]") && !take("}"); skip_blanks()) {
      read_item(",]}\r\n");
      skip_blanks();
      if (rest_.starts_with(':')) reject("'{}' is no class number", shortened(values_.back(), 30));
      if (!take(",") && !rest_.starts_with(']') && !rest_.starts_with('}')) {
        reject("the list is not closed after {}", counted(values_.size(), "item"));
      }
    }
  }

  void read_item_lines() {
    while (!rest_.empty() && (take("- ") || is_indented_)) {
      take_first(rest_.find_first_not_of(" \t"));
      read_item("\r\n");
      if (!skip_blanks()) return;
    }
  }

  std::string_view rest_;
  bool is_indented_ = false;
  std::vector<std::string> values_;
};

}  // namespace

bool is_yaml_file(std::string_view path) {
  return extension_of(path) == ".yaml" || extension_of(path) == ".yml";
}

std::vector<std::string> yolo_values(std::string_view description, std::string_view key) {
  const std::string text = fmt::format("\n{}", without_bom(description));
  for (const char* form : {"\n{}:", "\r{}:", "'{}':", "\"{}\":"}) {
    const std::string opening = fmt::format(fmt::runtime(form), key);
    if (const size_t at = text.find(opening); at != text.npos) {
      return about(fmt::format("'{}'", key), [&] {
        return ValueReader(std::string_view(text).substr(at + opening.size())).read();
      });
    }
  }
  return {};
}

std::vector<std::string> literal_values(std::string_view text) { return ValueReader(text).read(); }

}  // namespace keel::tools
