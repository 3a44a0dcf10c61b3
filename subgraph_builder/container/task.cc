#include "subgraph_builder/container/task.h"

#include <algorithm>
#include <utility>

namespace keel::core {
namespace {

// Each record's signature, the size of its fixed part, and the offsets of the fields that are read.
struct LocalHeader {
  static constexpr std::string_view kSignature = "PK\3\4";
  static constexpr size_t kBytes = 30, kNameLength = 26, kExtraLength = 28;
};
struct DirectoryEntry {
  static constexpr std::string_view kSignature = "PK\1\2";
  static constexpr size_t kBytes = 46, kMethod = 10, kStoredSize = 20, kSize = 24, kNameLength = 28,
                          kExtraLength = 30, kCommentLength = 32, kHeaderOffset = 42;
};
struct End {
  static constexpr std::string_view kSignature = "PK\5\6";
  static constexpr size_t kBytes = 22, kEntryCount = 10, kDirectoryOffset = 16;
};
struct Zip64Locator {
  static constexpr std::string_view kSignature = "PK\6\7";
  static constexpr size_t kBytes = 20, kEndOffset = 8;
};
struct Zip64End {
  static constexpr std::string_view kSignature = "PK\6\6";
  static constexpr size_t kEntryCount = 32, kDirectoryOffset = 48;
};

class Archive {
 public:
  explicit Archive(std::span<const std::byte> file) : reader_(file, "ZIP archive (.task)") {
    // Only a comment, of at most 65,535 bytes, may follow the last record.
    const size_t earliest = file.size() - std::min(file.size(), End::kBytes + UINT16_MAX);
    const size_t found = as_text(file).substr(earliest).rfind(End::kSignature);
    if (found == std::string_view::npos) reader_.fail_as_damaged("it has no directory");
    const size_t end = earliest + found;
    remaining_ = reader_.number<uint16_t>(end + End::kEntryCount);
    entry_ = reader_.number<uint32_t>(end + End::kDirectoryOffset);
    if (end < Zip64Locator::kBytes || !is_at<Zip64Locator>(end - Zip64Locator::kBytes)) return;
    const uint64_t wide_end =
        reader_.number<uint64_t>(end - Zip64Locator::kBytes + Zip64Locator::kEndOffset);
    expect<Zip64End>(wide_end);
    remaining_ = reader_.number<uint64_t>(wide_end + Zip64End::kEntryCount);
    entry_ = reader_.number<uint64_t>(wide_end + Zip64End::kDirectoryOffset);
  }

  bool has_next() const { return remaining_ != 0; }

  // Its kind is KEEL_SECTION_COMPRESSED or KEEL_SECTION_OTHER.
  Section next() {
    using Entry = DirectoryEntry;
    expect<Entry>(entry_);
    const auto name = reader_.range(entry_ + Entry::kBytes, short_at(entry_ + Entry::kNameLength));
    const uint64_t extra = entry_ + Entry::kBytes + name.size();
    const uint64_t extra_end = extra + short_at(entry_ + Entry::kExtraLength);
    // The fields that overflow follow one another, in this order, in an extra record.
    uint64_t wide_field = find_wide_fields(extra, extra_end);
    const auto read = [&](size_t field) {
      const uint64_t narrow = reader_.number<uint32_t>(entry_ + field);
      if (narrow != UINT32_MAX || wide_field == 0) return narrow;
      return reader_.number<uint64_t>(std::exchange(wide_field, wide_field + sizeof(uint64_t)));
    };
    read(Entry::kSize);
    const uint64_t stored_size = read(Entry::kStoredSize);
    const uint64_t header = read(Entry::kHeaderOffset);
    const bool is_compressed = short_at(entry_ + Entry::kMethod) != 0;
    entry_ = extra_end + short_at(entry_ + Entry::kCommentLength);
    --remaining_;

    expect<LocalHeader>(header);
    const uint64_t begin = header + LocalHeader::kBytes +
                           short_at(header + LocalHeader::kNameLength) +
                           short_at(header + LocalHeader::kExtraLength);
    return {std::string(as_text(name)),
            is_compressed ? KEEL_SECTION_COMPRESSED : KEEL_SECTION_OTHER,
            reader_.range(begin, stored_size)};
  }

 private:
  uint64_t short_at(uint64_t offset) const { return reader_.number<uint16_t>(offset); }

  template <typename Record>
  bool is_at(uint64_t offset) const {
    return as_text(reader_.range(offset, Record::kSignature.size())) == Record::kSignature;
  }
  template <typename Record>
  void expect(uint64_t offset) const {
    if (!is_at<Record>(offset)) reader_.fail_as_damaged("there is no record at byte ", offset);
  }

  // Extra records are a tag, a length and that many bytes. Gives 0 if none has 64-bit fields.
  uint64_t find_wide_fields(uint64_t record, uint64_t end) const {
    constexpr uint64_t kZip64Tag = 1;
    for (; record + 4 <= end; record += 4 + short_at(record + 2)) {
      if (short_at(record) == kZip64Tag) return record + 4;
    }
    return 0;
  }

  ContainerReader reader_;
  uint64_t entry_;
  uint64_t remaining_;
};

keel_section_kind kind_of_stored(const Section& member) {
  const std::string_view content = as_text(member.bytes);
  if (content.size() >= 8 && content.substr(4, 4) == "TFL3") return KEEL_SECTION_MODEL;
  if (member.name == "TOKENIZER_MODEL") return KEEL_SECTION_SENTENCEPIECE;
  if (member.name == "METADATA") return KEEL_SECTION_LANGUAGE_INFO;
  return KEEL_SECTION_OTHER;
}

void add_members(std::span<const std::byte> file, const std::string& prefix, size_t depth,
                 std::vector<Section>& sections) {
  if (depth > kMaxArchiveNesting) {
    fail(KEEL_UNSUPPORTED, "the file is past the limit of ", kMaxArchiveNesting,
         " archives within one another");
  }
  for (Archive archive(file); archive.has_next();) {
    Section member = archive.next();
    member.name.insert(0, prefix);
    if (member.kind == KEEL_SECTION_OTHER) member.kind = kind_of_stored(member);
    add_section(sections, member);
    if (member.kind == KEEL_SECTION_OTHER && member.name.ends_with(".task")) {
      add_members(member.bytes, member.name + "/", depth + 1, sections);
    }
  }
}

}  // namespace

// MediaPipe aligns the first member with up to four zeros before it.
bool is_task(std::span<const std::byte> file) {
  const size_t start = as_text(file).substr(0, 5).find_first_not_of('\0');
  return start != std::string_view::npos &&
         as_text(file).substr(start).starts_with(LocalHeader::kSignature);
}

std::vector<Section> read_task(std::span<const std::byte> file) {
  std::vector<Section> sections;
  add_members(file, "", 1, sections);
  return sections;
}

}  // namespace keel::core
