#include "src/fallback/journal.h"

#include <filesystem>
#include <fstream>

#include "base/files.h"
#include "base/platform/path.h"
#include "base/trace.h"

namespace keel::core {
namespace {

using platform::path_from_utf8;

constexpr std::string_view kHeader = "keel-verdict 1";
constexpr std::string_view kSlowerHeader = "keel-slower 1";
constexpr size_t kLongestText = 1 << 16;

// The header, a line of numbers, and the two texts, whose lengths end that line.
std::string encode(const Outcome& outcome) {
  return concat(kHeader, "\n", static_cast<int>(outcome.failure), " ", outcome.failure_count, " ",
                outcome.exit_status, " ", outcome.signal, " ", outcome.compile_nanoseconds, " ",
                outcome.accelerator_nanoseconds, " ", outcome.cpu_nanoseconds, " ",
                outcome.peak_memory_bytes, " ", outcome.detail.size(), " ", outcome.log.size(),
                "\n", outcome.detail, outcome.log);
}

Outcome decode(std::istream& file) {
  std::string header;
  if (!std::getline(file, header) || header != kHeader) return {};
  Outcome outcome;
  unsigned failure = 0;
  size_t detail_size = 0;
  size_t log_size = 0;
  file >> failure >> outcome.failure_count >> outcome.exit_status >> outcome.signal >>
      outcome.compile_nanoseconds >> outcome.accelerator_nanoseconds >> outcome.cpu_nanoseconds >>
      outcome.peak_memory_bytes >> detail_size >> log_size;
  if (file.get() != '\n' || failure > KEEL_FAILURE_RUN_ERROR || detail_size > kLongestText ||
      log_size > kLongestText) {
    return {};
  }
  outcome.failure = static_cast<keel_failure>(failure);
  outcome.verdict = failure == KEEL_FAILURE_NONE ? KEEL_VERDICT_ACCELERATOR : KEEL_VERDICT_CPU;
  outcome.detail.resize(detail_size);
  outcome.log.resize(log_size);
  file.read(outcome.detail.data(), static_cast<std::streamsize>(detail_size));
  file.read(outcome.log.data(), static_cast<std::streamsize>(log_size));
  return file ? outcome : Outcome{};
}

}  // namespace

Journal::Journal(std::string folder, const Digest& subject)
    : folder_(std::move(folder)), stem_(folder_ + "/" + file_name_of(subject.with(kHeader))) {}

std::unique_ptr<Marker> Journal::claim_attempt() const {
  std::error_code error;
  std::filesystem::create_directories(path_from_utf8(folder_), error);
  if (error) fail(KEEL_IO_ERROR, "cannot make ", Quoted{folder_}, ": ", error.message());
  return Marker::claim(stem_ + ".attempt");
}

std::unique_ptr<Marker> Journal::claim_serving() const {
  for (int slot = 0;; ++slot) {
    if (auto marker = Marker::claim(serving_path(slot))) return marker;
  }
}

bool Journal::find_death_in_service() const {
  bool found = false;
  std::error_code ignored;
  for (int slot = 0; std::filesystem::exists(path_from_utf8(serving_path(slot)), ignored); ++slot) {
    const auto marker = Marker::claim(serving_path(slot));
    found = found || (marker != nullptr && marker->was_left_raised());
  }
  return found;
}

Outcome Journal::load() const {
  std::ifstream file(path_from_utf8(stem_ + ".verdict"), std::ios::binary);
  file.imbue(std::locale::classic());
  return decode(file);
}

void Journal::store(const Outcome& outcome) const {
  write_atomically(stem_ + ".verdict", encode(outcome), platform::File::Readers::kOwner);
  sync();
}

uint64_t Journal::slower_launches() const {
  std::ifstream file(path_from_utf8(stem_ + ".slower"), std::ios::binary);
  file.imbue(std::locale::classic());
  std::string header;
  uint32_t count = 0;
  return std::getline(file, header) && header == kSlowerHeader && file >> count ? count : 1;
}

void Journal::count_slower_launch() const try {
  write_atomically(stem_ + ".slower", concat(kSlowerHeader, "\n", slower_launches() + 1, "\n"),
                   platform::File::Readers::kOwner);
} catch (const Error&) {
  trace_instant("fallback", "unwritable journal");
}

void Journal::sync() const { require_io(platform::sync_folder(folder_), "write", folder_); }

}  // namespace keel::core
