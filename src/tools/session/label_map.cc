#include "src/tools/session/label_map.h"

#include <algorithm>

#include "src/tools/common/failure.h"
#include "src/tools/common/text.h"
#include "src/tools/io/formats/csv.h"
#include "src/tools/session/yolo_description.h"

namespace keel::tools {
namespace {

constexpr std::string_view kBlanks = " \t\r\n";

// In quotes, so that no name is taken for a number or a separator.
std::string numbered_line(int64_t number, std::string_view name) {
  std::string line = fmt::format("{} \"", number);
  for (const char each : name) line.append(each == '"' ? 2 : 1, each);
  return line + '"';
}

// A vocabulary may begin with "[PAD]" or a lone bracket.
bool is_bracketed(std::string_view text) {
  const bool is_list = text.starts_with('[') && text.ends_with(']');
  if (!is_list && !(text.starts_with('{') && text.ends_with('}'))) return false;
  const char first = trimmed(text.substr(1))[0];
  return first == '"' || first == '\'' || (!is_list && first >= '0' && first <= '9');
}

std::vector<std::string> lines_of_bracketed(std::string_view text) {
  std::vector<std::string> names = yolo_values(text, "id2label");
  if (names.empty() && text.starts_with('{')) names = yolo_values(text, "names");
  if (names.empty()) {
    names = about("labels in brackets must be a list of names, or names by number",
                  [&] { return literal_values(text); });
  }
  std::vector<std::string> lines;
  for (size_t i = 0; i < names.size(); ++i) {
    if (!names[i].empty()) lines.push_back(numbered_line(static_cast<int64_t>(i), names[i]));
  }
  return lines;
}

// Of a protocol buffer's text: a brace, a word, or text with its quotes. Empty at the end.
std::string_view take_token(std::string_view& rest) {
  const auto take = [&](size_t count) {
    const std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(taken.size());
    return taken;
  };
  for (take(rest.find_first_not_of(" \t\r\n:,;")); rest.starts_with('#');
       take(rest.find_first_not_of(kBlanks))) {
    take(rest.find_first_of("\r\n"));
  }
  if (!rest.starts_with('"') && !rest.starts_with('\''))
    return take(std::max<size_t>(rest.find_first_of(" \t\r\n:,;#{}"), 1));
  size_t end = 1;
  while (end < rest.size() && rest[end] != rest[0]) end += rest[end] == '\\' ? 2 : 1;
  return take(end + 1);
}

bool begins_with_item(std::string_view text) {
  return take_token(text) == "item" && take_token(text) == "{";
}

// Reads from after its opening brace. The keypoints within an item have ids of their own.
std::string line_of_item(std::string_view& rest) {
  std::optional<int64_t> id;
  std::string_view name;
  std::string_view display_name;
  for (int depth = 1; depth > 0;) {
    const std::string_view token = take_token(rest);
    if (token.empty()) reject("it is not closed");
    depth += token == "{" ? 1 : token == "}" ? -1 : 0;
    if (depth != 1) continue;
    if (token == "id") id = parse_integer(take_token(rest));
    if (token == "name") name = take_token(rest);
    if (token == "display_name") display_name = take_token(rest);
  }
  if (!display_name.empty()) name = display_name;
  if (id.value_or(-1) < 0 || name.empty()) reject("it needs an id and a name");
  expect_utf8(name);
  return numbered_line(*id, literal_values(name).at(0));
}

std::vector<std::string> lines_of_items(std::string_view text) {
  std::vector<std::string> lines;
  for (std::string_view token; !(token = take_token(text)).empty();) {
    lines.push_back(about(fmt::format("item {}", lines.size() + 1), [&] {
      if (token != "item" || take_token(text) != "{") reject("it does not begin with 'item {{'");
      return line_of_item(text);
    }));
  }
  return lines;
}

}  // namespace

std::optional<std::vector<std::string>> lines_of_label_map(std::string_view text) {
  text = trimmed(without_bom(text));
  if (is_bracketed(text)) return lines_of_bracketed(text);
  if (begins_with_item(text)) return lines_of_items(text);
  return std::nullopt;
}

std::vector<std::string> lines_of_yolo_names(std::string_view description) {
  std::vector<std::string> lines;
  for (const std::string& name : yolo_values(description, "names")) {
    lines.push_back(numbered_line(std::ssize(lines), name.empty() ? "?" : name));
  }
  return lines;
}

}  // namespace keel::tools
