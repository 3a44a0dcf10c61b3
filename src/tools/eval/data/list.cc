#include <algorithm>

#include "src/tools/common/failure.h"
#include "src/tools/common/text.h"
#include "src/tools/eval/data/class_finder.h"
#include "src/tools/eval/data/readers.h"
#include "src/tools/io/files.h"
#include "src/tools/io/formats/csv.h"
#include "src/tools/session/input_loader.h"

namespace keel::tools {
namespace {

constexpr size_t kRowsExamined = 30;

struct ListFormat {
  char separator = ',';
  size_t first_row = 0;
  size_t file = 0;
  std::optional<size_t> label;
  std::optional<size_t> reference;
};

bool names_a_file(const CsvRow& row) {
  return std::any_of(row.fields.begin(), row.fields.end(), has_input_extension);
}

std::vector<CsvRow> first_rows(const std::string& path, char separator) {
  std::vector<CsvRow> rows;
  read_csv(path, separator, [&](const CsvRow& row) {
    rows.push_back(row);
    return rows.size() < kRowsExamined;
  });
  return rows;
}

// The separator that most often sets a file's name apart from another field. Commas and spaces come
// last, since labels hold them.
char find_separator(const std::string& path) {
  char best = ',';
  ptrdiff_t most = 0;
  for (const char separator : {'\t', ';', ',', '|', ' '}) {
    const std::vector<CsvRow> rows = first_rows(path, separator);
    const auto count = std::count_if(rows.begin(), rows.end(), [](const CsvRow& row) {
      return row.fields.size() > 1 && names_a_file(row);
    });
    if (count > most && (separator != ' ' || most == 0)) {
      most = count;
      best = separator;
    }
  }
  return best;
}

std::optional<size_t> column_headed(const CsvRow* header,
                                    std::initializer_list<std::string_view> names) {
  if (header == nullptr) return std::nullopt;
  for (const std::string_view name : names) {
    for (size_t i = 0; i < header->fields.size(); ++i) {
      if (lower_case(header->fields[i]) == name) return i;
    }
  }
  return std::nullopt;
}

// A row whose file has an unknown extension must not pass for a header.
bool is_data(const CsvRow& row, size_t file_column) {
  if (row.fields.size() <= std::max<size_t>(file_column, 1)) return false;
  const std::string extension = extension_of(row.fields[file_column]);
  return extension.size() > 1 && extension.find(' ') == extension.npos;
}

// The rows before the first that names a file are a title, and the last of them may be a header.
ListFormat find_format(const std::string& path) {
  ListFormat format{.separator = find_separator(path)};
  const std::vector<CsvRow> rows = first_rows(path, format.separator);
  const auto first = std::find_if(rows.begin(), rows.end(), names_a_file);
  if (first == rows.end()) {
    for (const CsvRow& row : rows) expect_utf8(row.fields[0]);
    reject("no row names a .npy, .npz, .jpg, .png, .bmp, .wav or .bin file; rows are FILE,LABEL");
  }
  format.first_row = first->number;
  const CsvRow* header = first == rows.begin() ? nullptr : &first[-1];
  format.label = column_headed(header, {"label", "class", "category", "target"});
  format.reference = column_headed(header, {"reference"});
  const bool has_headings = format.label || format.reference;
  std::vector<size_t> files;
  std::vector<size_t> others;
  for (size_t i = 0; i < first->fields.size(); ++i) {
    if (i == format.label || i == format.reference || first->fields[i].empty()) continue;
    (has_input_extension(first->fields[i]) ? files : others).push_back(i);
  }
  if (files.empty() || files.size() > (format.reference ? 1 : 2)) {
    reject("row {} names {}; a row has one input, and at most one reference", first->number,
           counted(files.size(), "input file"));
  }
  format.file = files[0];
  if (files.size() == 2) format.reference = files[1];
  if (!format.label && others.size() > 1) {
    reject(
        "row {} is ambiguous: either '{}' or '{}' could be the label; add a header that calls one "
        "column 'label', and put quotes around a label that has a '{}' in it",
        first->number, first->fields[others[0]], first->fields[others[1]], format.separator);
  }
  if (!format.label && !others.empty()) format.label = others[0];
  if (header != nullptr && !has_headings && is_data(*header, format.file))
    format.first_row = header->number;
  return format;
}

std::string resolve(const std::string& folder, std::string name) {
  if (!path_exists(join_paths(folder, name))) std::replace(name.begin(), name.end(), '\\', '/');
  return join_paths(folder, name);
}

std::string field_of(const CsvRow& row, size_t column, std::string_view what) {
  if (column >= row.fields.size() || row.fields[column].empty()) reject("it has no {}", what);
  expect_utf8(row.fields[column]);
  return row.fields[column];
}

// "O B-PER _ O"
std::vector<int64_t> tags_of(std::string_view text, std::string_view place, ClassFinder& finder) {
  std::vector<int64_t> tags;
  for (const std::string_view word : split(text, ' ')) {
    if (!word.empty()) tags.push_back(finder.find_tag(std::string(word), place));
  }
  return tags;
}

}  // namespace

void visit_list(const std::string& path, Task task, const Labels& labels,
                const SampleVisitor& visit) {
  const ListFormat format = about(path, [&] { return find_format(path); });
  const std::string folder = folder_of(path);
  ClassFinder finder(labels);
  read_csv(path, format.separator, [&](const CsvRow& row) {
    if (row.number < format.first_row) return true;
    const std::string place = fmt::format("{}, row {}", path, row.number);
    const auto field = [&](size_t column, std::string_view what) {
      return about(place, [&] { return field_of(row, column, what); });
    };
    Sample sample{.name = field(format.file, "file")};
    sample.path = resolve(folder, sample.name);
    if (format.label && task == Task::kClassification) {
      sample.label = finder.find(field(*format.label, "label"), place);
    } else if (format.label && task == Task::kTokenClassification) {
      sample.tags = tags_of(field(*format.label, "label"), place, finder);
    }
    if (format.reference) sample.reference = resolve(folder, field(*format.reference, "reference"));
    return visit(std::move(sample));
  });
  finder.reject_unknown_names();
}

}  // namespace keel::tools
