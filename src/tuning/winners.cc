#include "src/tuning/winners.h"

#include "base/error.h"
#include "base/files.h"
#include "base/trace.h"

namespace keel::core {
namespace {

constexpr std::string_view kKind = "tuning";

enum Field : uint8_t { kScope, kShape, kParameters, kFieldCount };
using Fields = std::span<const std::string_view>;

}  // namespace

ParametersByShape read_winners(const std::string& folder, RecordScope scope) {
  ParametersByShape winners;
  const std::string ours = scope.text();
  const std::string text = read_record_file(record_path(folder, kKind)).value_or("");
  for_each_record(text, kKind, [&](Fields fields) {
    if (fields.size() != kFieldCount || fields[kScope] != ours) return;
    try {
      winners.insert_or_assign(std::string(fields[kShape]), Parameters::parse(fields[kParameters]));
    } catch (const Error&) {
      trace_instant("plan", "damaged tuning record", 0);
    }
  });
  return winners;
}

void write_winners(const std::string& folder, RecordScope scope, const ParametersByShape& winners) {
  const std::string path = record_path(folder, kKind);
  const std::string old = read_to_rewrite(path, kKind);
  const std::string ours = scope.text();
  std::string text = record_header(kKind);
  for_each_record(old, kKind, [&](Fields fields) {
    if (fields.size() != kFieldCount || fields[kScope] == ours) return;
    text += concat(fields[kScope], "\t", fields[kShape], "\t", fields[kParameters], "\n");
  });
  for (const auto& [shape, parameters] : winners) {
    if (parameters != Parameters())
      text += concat(ours, "\t", shape, "\t", parameters.text(), "\n");
  }
  write_atomically(path, text, platform::File::Readers::kAnyone);
}

}  // namespace keel::core
