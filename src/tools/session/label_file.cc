#include "src/tools/session/label_file.h"

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "src/tools/common/failure.h"
#include "src/tools/common/text.h"
#include "src/tools/io/formats/csv.h"

namespace keel::tools {
namespace {

constexpr size_t kMostTitleLines = 3;

using Numbered = std::map<int64_t, std::string>;

// Without what a spreadsheet adds: empty cells at the end, and quotes.
std::string bare(std::string_view cell) {
  cell = trimmed(cell.substr(0, cell.find_last_not_of(",; \t") + 1));
  if (cell.size() < 2 || cell.front() != '"' || cell.back() != '"') return std::string(cell);
  std::string text;
  for (size_t i = 1; i + 1 < cell.size(); ++i) {
    text += cell[i];
    if (cell[i] == '"' && cell[i + 1] == '"') ++i;
  }
  return text;
}

using NumberedName = std::optional<std::pair<int64_t, std::string>>;

NumberedName entry_of(std::string_view number, std::string_view name) {
  if (number.ends_with(".0")) number.remove_suffix(2);
  const int64_t value = parse_integer(bare(number)).value_or(-1);
  return value < 0 ? NumberedName() : std::pair(value, bare(name));
}

// "7 cat", "7: cat" or "7,cat".
NumberedName number_then_name(std::string_view line) {
  const size_t gap = line.find_first_of(" \t,;:");
  const size_t name = line.find_first_not_of(" \t,;:", gap);
  return name == line.npos ? NumberedName() : entry_of(line.substr(0, gap), line.substr(name));
}

// "cat;7"
NumberedName name_then_number(std::string_view line) {
  const size_t gap = line.find_last_of("\t,;");
  return gap == line.npos ? NumberedName() : entry_of(line.substr(gap + 1), line.substr(0, gap));
}

// The names by number, if every line after the title has one.
std::optional<Numbered> read_numbered(std::span<const std::string> lines, size_t classes,
                                      NumberedName (*split_number)(std::string_view)) {
  const size_t line_count = lines.size();
  for (size_t i = 0; i < kMostTitleLines && lines.size() > 2 && !split_number(lines[0]); ++i) {
    lines = lines.subspan(1);
  }
  Numbered names;
  std::optional<int64_t> repeated;
  for (const std::string& line : lines) {
    auto entry = split_number(line);
    if (!entry) return std::nullopt;
    if (!names.insert(*entry).second) repeated = entry->first;
  }
  // Names such as "30 km/h" begin with a number too, but not with that of a class.
  if (names.empty() ||
      (line_count == classes && std::cmp_greater(names.rbegin()->first, classes))) {
    return std::nullopt;
  }
  if (repeated) reject("the number {} has two labels", *repeated);
  return names;
}

// The column with the first of these headings that the header has, if any.
std::optional<size_t> find_column(const std::vector<std::string>& header,
                                  std::initializer_list<const char*> headings) {
  const auto letters_of = [](const std::string& heading) {
    std::string letters = lower_case(heading);
    std::erase_if(letters, [](char each) { return each == ' ' || each == '_' || each == '-'; });
    return letters;
  };
  for (const char* heading : headings) {
    const auto found = std::ranges::find(header, heading, letters_of);
    if (found != header.end()) return found - header.begin();
  }
  return std::nullopt;
}

using Table = std::vector<std::vector<std::string>>;

// That which the heading says, or else the first, or else the only other one. It must hold numbers.
std::optional<size_t> number_column(const std::vector<std::string>& header, const Table& table,
                                    size_t names, Observer& observer) {
  const auto has_numbers = [&](size_t column) {
    return column != names &&
           std::ranges::all_of(table, [&](const auto& row) { return !!entry_of(row[column], ""); });
  };
  for (const char* heading : {"classid", "labelid", "index", "id", "class", "label"}) {
    const std::optional<size_t> column = find_column(header, {heading});
    if (column && has_numbers(*column)) return column;
  }
  if (has_numbers(0)) return 0;
  if (header.size() != 2 || !has_numbers(1)) return std::nullopt;
  observer.note_once(fmt::format("the column '{}' is taken for the numbers of the classes",
                                 shortened(header[1], 40)));
  return 1;
}

// Cuts a table with a header down to its names, after their numbers if it has those. Where the rows
// fit the classes as they stand, only a heading for the numbers shows that they are a table.
void keep_name_column(std::vector<std::string>& rows, bool rows_fit, Observer& observer) {
  for (size_t title = 0; title < std::min(kMostTitleLines, rows.size()); ++title) {
    for (const char separator : {'\t', ';', ','}) {
      const std::vector<std::string> header = csv_fields(rows[title], separator);
      // Beside a name, a "label" is the number.
      const auto names =
          find_column(header, {"displayname", "name", "classname", "labelname", "label"});
      if (header.size() < 2 || !names) continue;
      if (rows_fit && !find_column(header, {"classid", "labelid", "index", "id"})) continue;
      Table table;
      for (size_t i = title + 1; i < rows.size(); ++i) {
        std::vector<std::string>& fields = table.emplace_back(csv_fields(rows[i], separator));
        // Synonyms are often left without quotes.
        if (*names + 1 == header.size() && header.size() == 2 && fields.size() > 2) {
          fields[1] = trimmed(std::string_view(rows[i]).substr(rows[i].find(separator) + 1));
        }
        fields.resize(header.size());
      }
      const std::optional<size_t> numbers = number_column(header, table, *names, observer);
      rows.clear();
      for (const auto& row : table)
        rows.push_back((numbers ? row[*numbers] + " " : "") + row[*names]);
      return;
    }
  }
}

// Such a line would otherwise turn all the numbers into parts of names.
void reject_stray_line(const std::vector<std::string>& rows, size_t classes) {
  const auto is_numbered = [](const std::string& row) { return !!number_then_name(row); };
  if (rows.size() <= classes ||
      std::cmp_not_equal(std::ranges::count_if(rows, is_numbered), classes))
    return;
  reject("the line '{}' has no number, unlike the others",
         shortened(*std::find_if_not(rows.rbegin(), rows.rend(), is_numbered), 40));
}

[[noreturn]] void reject_count(size_t labels, size_t classes) {
  std::string advice = "--label-offset N gives the class of the first label";
  if (labels + 1 == classes) {
    advice =
        "if class 0 is a background class, as is usual, give --label-offset 1; "
        "if it is the last class that has no label, --label-offset 0";
  }
  reject("the file has {} for {}; {}", counted(labels, "label"), counted(classes, "class"), advice);
}

int64_t offset_of_numbered(const Numbered& names, size_t classes, Observer& observer) {
  const int64_t first = names.begin()->first;
  const int64_t last = names.rbegin()->first;
  if (first == 1 && std::cmp_equal(last, classes) && names.size() == classes) {
    observer.note_once("the labels are numbered from 1, so label 1 is taken for class 0");
    return -1;
  }
  if (std::cmp_greater_equal(last, classes)) {
    reject("the labels go up to number {}, but the model has {}; see --label-offset", last,
           counted(classes, "class"));
  }
  if (first == 0 && names.size() + 1 == classes && std::cmp_equal(last + 2, classes)) {
    reject_count(names.size(), classes);
  }
  return 0;
}

int64_t offset_of_plain(const std::vector<std::string>& lines, size_t classes, Observer& observer) {
  if (lines.size() == classes) return 0;
  if (lines.size() != classes + 1) reject_count(lines.size(), classes);
  observer.note_once(
      fmt::format("there are {} lines for {}, so the first, '{}', is taken for a title; "
                  "see --label-offset",
                  lines.size(), counted(classes, "class"), shortened(lines[0], 40)));
  return -1;
}

std::vector<std::string> rows_of(const std::vector<std::string>& lines, bool has_empty_cells) {
  std::vector<std::string> rows;
  for (const std::string& line : lines) {
    const size_t end = line.find_last_not_of(",; \t") + 1;
    if (end > 0 || !has_empty_cells) rows.push_back(end > 0 ? line.substr(0, end) : line);
  }
  return rows;
}

Numbered in_order(const std::vector<std::string>& rows) {
  Numbered names;
  for (const std::string& row : rows) names.emplace(names.size(), row.size() > 1 ? bare(row) : row);
  return names;
}

std::vector<std::string> by_class(Numbered names, size_t classes, int64_t offset) {
  std::vector<std::string> result(classes);
  for (auto& [number, name] : names) {
    if (number >= -offset && number < static_cast<int64_t>(classes) - offset) {
      result[number + offset] = std::move(name);
    }
  }
  return result;
}

bool is_background_or_title(std::string_view name) {
  constexpr std::string_view kWords[] = {"???",   "background", "__background__", "_background_",
                                         "label", "labels",     "name",           "names",
                                         "class", "classes"};
  return std::ranges::count(kWords, lower_case(name)) > 0;
}

// Around a list that was copied from Markdown. The other lines keep their numbers.
void blank_code_fence(std::vector<std::string>& lines) {
  const auto has_text = [](const std::string& line) { return !line.empty(); };
  const auto first = std::ranges::find_if(lines, has_text);
  const auto last = std::find_if(lines.rbegin(), lines.rend(), has_text);
  if (first == lines.end() || &*first == &*last) return;
  if (first->starts_with("```") && *last == "```") *first = *last = "";
}

}  // namespace

std::vector<std::string> lines_of(std::string_view text) {
  std::vector<std::string> lines;
  for (text = without_bom(text); !text.empty();) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    expect_utf8(lines.emplace_back(trimmed(text.substr(0, end))));
    text.remove_prefix(end);
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(text.size(), 1));
  }
  blank_code_fence(lines);
  return lines;
}

std::vector<std::string> parse_labels(const std::vector<std::string>& lines, size_t classes,
                                      std::optional<int64_t> offset, Observer& observer) {
  if (lines.empty()) reject("there is no label in the file");
  // If the lines fit as they stand, a comma or a blank is a class of its own, as in a vocabulary.
  std::vector<std::string> rows = rows_of(lines, lines.size() != classes || lines.back().empty());
  keep_name_column(rows, rows.size() == classes, observer);
  if (rows.empty()) reject("there is no label in the file");
  if (std::count(rows.begin(), rows.end(), "") > 0) {
    observer.note_once("the labels fit only if blank lines count as classes, so they do");
  }
  std::optional<Numbered> names = read_numbered(rows, classes, number_then_name);
  if (!names) names = read_numbered(rows, classes, name_then_number);
  if (!names && !offset) reject_stray_line(rows, classes);
  if (names && !offset) offset = offset_of_numbered(*names, classes, observer);
  if (!offset) offset = offset_of_plain(rows, classes, observer);
  return by_class(names ? std::move(*names) : in_order(rows), classes, *offset);
}

std::vector<std::string> parse_open_labels(const std::vector<std::string>& lines,
                                           std::optional<int64_t> offset, bool skips_background,
                                           Observer& observer) {
  std::vector<std::string> rows = rows_of(lines, /*has_empty_cells=*/true);
  keep_name_column(rows, /*rows_fit=*/false, observer);
  if (rows.empty()) reject("there is no label in the file");
  std::optional<Numbered> numbered;
  for (const auto split_number : {number_then_name, name_then_number}) {
    const auto starts_a_count = [&](const std::string& row) {
      const NumberedName entry = split_number(row);
      return entry && entry->first <= 1;
    };
    if (!numbered && std::ranges::any_of(rows, starts_a_count)) {
      numbered = read_numbered(rows, SIZE_MAX, split_number);
    }
  }
  Numbered names = numbered ? std::move(*numbered) : in_order(rows);
  const auto& [first, first_name] = *names.begin();
  if (!offset && skips_background && (first == 1 || is_background_or_title(first_name))) {
    observer.note_once(first == 1
                           ? "the labels are numbered from 1, so label 1 is taken for class 0"
                           : fmt::format("the first label, '{}', is taken for no class; see "
                                         "--label-offset",
                                         first_name));
    offset = -1;
  }
  const int64_t last = names.rbegin()->first;
  if (std::cmp_greater_equal(last, kMostClasses) ||
      std::cmp_greater_equal(last + offset.value_or(0), kMostClasses)) {
    reject("the labels go past the limit of {} classes", kMostClasses);
  }
  return by_class(std::move(names), std::max<int64_t>(last + offset.value_or(0) + 1, 1),
                  offset.value_or(0));
}

}  // namespace keel::tools
