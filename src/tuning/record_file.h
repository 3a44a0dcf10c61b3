// The text format that tuning records and the log of trials share: a line "keel KIND VERSION", and
// then lines of fields with tabs between them. docs/internals/file-formats.md describes both files.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/function_ref.h"
#include "keel/keel.h"

namespace keel::core {

// The runners that a record is for.
struct RecordScope {
  size_t threads;
  keel_precision precision = KEEL_PRECISION_FULL;

  // The first field of a line: "2", or "2 float16", where other kernels run the same shapes.
  std::string text() const;
};

// Where this CPU's file of that kind lies in a cache folder.
std::string record_path(const std::string& folder, std::string_view kind);

std::string record_header(std::string_view kind);

// All of a file, or nothing if it cannot be read or is too large to be ours. One that is absent is
// empty.
std::optional<std::string> read_record_file(const std::string& path);

// The same for a writer, which must lose nothing: it throws unless the file is absent or readable,
// and of no later version.
std::string read_to_rewrite(const std::string& path, std::string_view kind);

// Visits each line after the header. Text without this version's header has none.
void for_each_record(std::string_view text, std::string_view kind,
                     FunctionRef<void(std::span<const std::string_view> fields)> visit);

}  // namespace keel::core
