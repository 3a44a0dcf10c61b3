#include "src/fallback/journal.h"

#include <filesystem>

#include "tests/fuzz/driver/target.h"
#include "tests/fuzz/library/targets.h"

namespace keel::fuzz {

void read_journal(std::string_view bytes) {
  static const core::Journal kJournal(scratch_folder(), core::Digest{});
  static const std::string kVerdict = [] {
    kJournal.store({});
    return std::filesystem::directory_iterator(scratch_folder())->path().string();
  }();
  write_bytes(kVerdict, bytes);
  if (bytes.size() <= 2) {  // A marker is one byte, and claiming it waits for the disk.
    write_bytes(std::filesystem::path(kVerdict).replace_extension(".serving0"), bytes);
    kJournal.find_death_in_service();
  }
  const core::Outcome outcome = kJournal.load();
  if (outcome.verdict == KEEL_VERDICT_PENDING) throw Error(KEEL_IO_ERROR, "there is no verdict");
  expect((outcome.verdict == KEEL_VERDICT_ACCELERATOR) == (outcome.failure == KEEL_FAILURE_NONE),
         "only an accelerator that did not fail is adopted");
  expect(bytes.find(outcome.detail + outcome.log) != bytes.npos, "the texts come from the file");
}

}  // namespace keel::fuzz
