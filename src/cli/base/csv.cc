#include "src/cli/base/csv.h"

#include <csv.h>

#include <algorithm>
#include <memory>

#include "src/cli/base/failure.h"
#include "src/cli/base/files.h"
#include "src/cli/base/text.h"

namespace keel::cli {
namespace {

// Collects what libcsv finds. The caller visits the rows, so that no exception crosses C code.
struct Collector {
  std::vector<CsvRow> rows;
  CsvRow current{.number = 1};
  int previous_end = 0;

  static void on_field(void* bytes, size_t size, void* self) {
    const std::string_view field =
        size == 0 ? "" : std::string_view(static_cast<char*>(bytes), size);
    static_cast<Collector*>(self)->current.fields.emplace_back(trimmed(field));
  }

  static void on_row(int end, void* self) { static_cast<Collector*>(self)->finish_row(end); }

  void finish_row(int end) {
    const bool completes_crlf = previous_end == '\r' && end == '\n' && current.fields.empty();
    previous_end = end;
    if (completes_crlf) return;
    while (!current.fields.empty() && current.fields.back().empty()) current.fields.pop_back();
    if (!current.fields.empty()) rows.push_back(current);
    current = {.number = current.number + 1};
  }
};

}  // namespace

std::string_view without_bom(std::string_view text) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    reject("the file is UTF-16; save it as UTF-8");
  }
  return text.starts_with("\xef\xbb\xbf") ? text.substr(3) : text;
}

void expect_utf8(std::string_view text) {
  if (!is_utf8(text) || text.find('\0') != text.npos) {
    reject("'{}' is not UTF-8; save the file as UTF-8", shortened(printable(text), 60));
  }
}

void read_csv(const std::string& path, char separator,
              const std::function<bool(const CsvRow&)>& visit) {
  File file(path, "rb");
  csv_parser parser;
  csv_init(&parser, CSV_REPALL_NL);
  const std::unique_ptr<csv_parser, void (*)(csv_parser*)> cleanup(&parser, csv_free);
  csv_set_delim(&parser, separator);
  csv_set_blk_size(&parser, 1 << 16);
  Collector collector;
  std::string line;
  for (bool is_first = true, has_more = true; has_more; is_first = false) {
    has_more = file.read_line(line);
    const std::string_view text = is_first ? without_bom(line) : line;
    if (has_more) {
      csv_parse(&parser, text.data(), text.size(), Collector::on_field, Collector::on_row,
                &collector);
    } else {
      csv_fini(&parser, Collector::on_field, Collector::on_row, &collector);
    }
    if (csv_error(&parser) != 0) reject("{}", csv_strerror(csv_error(&parser)));
    if (!std::all_of(collector.rows.begin(), collector.rows.end(), std::cref(visit))) return;
    collector.rows.clear();
  }
}

std::string csv_text(std::string_view text) {
  std::string safe = printable(text);
  if (trimmed(safe).find_first_of("=+-@") == 0) safe.insert(0, "'");
  std::string quoted(csv_write(nullptr, 0, safe.data(), safe.size()), '\0');
  csv_write(quoted.data(), quoted.size(), safe.data(), safe.size());
  return quoted;
}

}  // namespace keel::cli
