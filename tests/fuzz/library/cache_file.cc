#include "weights/cache_file.h"

#include <cstring>

#include "tests/fuzz/driver/target.h"
#include "tests/fuzz/library/targets.h"

namespace keel::fuzz {
namespace {

// No fuzzer guesses a checksum, so the header's is put right. docs/internals/file-formats.md has
// the layout.
std::string with_checksum(std::string bytes) {
  constexpr size_t kIndexOffsetAt = 16;
  constexpr size_t kChecksumAt = 48;
  if (bytes.size() < kChecksumAt + sizeof(core::Digest)) return bytes;
  uint64_t index = 0;
  std::memcpy(&index, &bytes[kIndexOffsetAt], sizeof(index));
  if (index > bytes.size()) return bytes;
  const core::Digest checksum = core::Digest{}
                                    .with_bytes(bytes.data(), kChecksumAt)
                                    .with_bytes(&bytes[index], bytes.size() - index);
  std::memcpy(&bytes[kChecksumAt], &checksum, sizeof(checksum));
  return bytes;
}

}  // namespace

void read_cache_file(std::string_view bytes) {
  const std::string content = with_checksum(std::string(bytes));
  const core::CacheFile file(write_bytes(scratch_folder() + "/weights", content));
  for (const core::CacheEntry& entry : file.entries()) {
    expect(entry.offset <= content.size() && entry.bytes <= content.size() &&
               entry.offset + entry.bytes + core::kTailPadding <= content.size(),
           "an entry and its padding lie within the file");
    expect(entry.offset % core::kAlignment == 0, "an entry is aligned");
  }
  if (!file.has_sound_entries()) throw Error(KEEL_IO_ERROR, "the file is damaged");
}

}  // namespace keel::fuzz
