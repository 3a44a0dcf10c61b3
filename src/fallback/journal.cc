#include "src/fallback/journal.h"

#include <fcntl.h>

#include <array>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace keel::core {
namespace {

constexpr std::string_view kHeader = "keel-verdict 1";
constexpr size_t kLongestText = 1 << 16;

std::string name_of(const Digest& digest) {
  std::array<char, 33> name{};
  std::snprintf(name.data(), name.size(), "%016" PRIx64 "%016" PRIx64, digest.high, digest.low);
  return name.data();
}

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
    : folder_(std::move(folder)), stem_(folder_ + "/" + name_of(subject.with(kHeader))) {}

std::unique_ptr<Marker> Journal::claim_attempt() const {
  std::error_code error;
  std::filesystem::create_directories(folder_, error);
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
  for (int slot = 0; access(serving_path(slot).c_str(), F_OK) == 0; ++slot) {
    const auto marker = Marker::claim(serving_path(slot));
    found = found || (marker != nullptr && marker->was_left_raised());
  }
  return found;
}

Outcome Journal::load() const {
  std::ifstream file(stem_ + ".verdict", std::ios::binary);
  file.imbue(std::locale::classic());
  return decode(file);
}

void Journal::store(const Outcome& outcome) const {
  const std::string path = stem_ + ".verdict";
  const std::string text = encode(outcome);
  std::string draft = path + ".XXXXXX";
  const Descriptor file(mkostemp(draft.data(), O_CLOEXEC));
  require_system(file.number() >= 0, "write", path);
  const bool is_stored = write(file.number(), text.data(), text.size()) == std::ssize(text) &&
                         fsync(file.number()) == 0 && std::rename(draft.c_str(), path.c_str()) == 0;
  if (!is_stored) unlink(draft.c_str());
  require_system(is_stored, "write", path);
  sync();
}

void Journal::sync() const {
  const Descriptor folder(open(folder_.c_str(), O_RDONLY | O_CLOEXEC));
  // Some file systems cannot sync a folder.
  require_system(folder.number() >= 0 && (fsync(folder.number()) == 0 || errno == EINVAL), "write",
                 folder_);
}

}  // namespace keel::core
