#include "weights/cache_file.h"

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cstring>
#include <filesystem>

#include "base/arithmetic.h"
#include "base/platform/path.h"

namespace keel::core {
namespace {

constexpr std::array<char, 8> kMagic{'K', 'E', 'E', 'L', 'W', 'G', 'T', 'S'};

struct Header {
  std::array<char, 8> magic;
  uint32_t version;
  uint32_t reserved;
  uint64_t index_offset;
  uint64_t entry_count;
  Digest model_key;
  Digest checksum;  // Of the fields above and the index.
};

static_assert(sizeof(Header) == kAlignment && sizeof(CacheEntry) == 48);
static_assert(std::endian::native == std::endian::little);

Digest checksum_of(const Header& header, std::span<const CacheEntry> entries) {
  return Digest{}
      .with_bytes(&header, offsetof(Header, checksum))
      .with_bytes(entries.data(), entries.size_bytes());
}

// Zeros follow each entry, for kernels to read past its end and to align the next.
uint64_t footprint(uint64_t bytes) { return round_up(bytes + kTailPadding, kAlignment); }

Weights share(const std::shared_ptr<const MappedFile>& mapping, uint64_t offset, uint64_t bytes) {
  return {{mapping, mapping->bytes().data() + offset}, bytes};
}

}  // namespace

CacheFile::CacheFile(const std::string& path)
    : CacheFile(std::make_shared<const MappedFile>(path)) {}

CacheFile::CacheFile(std::shared_ptr<const MappedFile> mapping) : mapping_(std::move(mapping)) {
  has_sound_index_ = read_index();
  if (!has_sound_index_) entries_.clear();
}

bool CacheFile::read_index() {
  const std::span<const std::byte> file = mapping_->bytes();
  Header header{};
  if (file.size() < sizeof(header)) return false;
  std::memcpy(&header, file.data(), sizeof(header));
  if (header.magic != kMagic) return false;
  version_ = header.version;
  model_key_ = header.model_key;
  if (version_ != kCacheFormatVersion || header.index_offset > file.size()) return false;
  const auto index = file.subspan(header.index_offset);
  if (index.size() % sizeof(CacheEntry) != 0 ||
      index.size() / sizeof(CacheEntry) != header.entry_count)
    return false;
  entries_.resize(header.entry_count);
  std::ranges::copy(index, reinterpret_cast<std::byte*>(entries_.data()));
  mapping_->release_pages(file);
  uint64_t next = sizeof(header);
  for (const CacheEntry& entry : entries_) {
    if (entry.offset != next || entry.bytes > file.size() || next > file.size()) return false;
    next += footprint(entry.bytes);
  }
  return next == header.index_offset && checksum_of(header, entries_) == header.checksum;
}

bool CacheFile::has_sound_entries() const {
  return has_sound_index_ && std::ranges::all_of(entries_, [&](const CacheEntry& entry) {
           const auto stored = mapping_->bytes().subspan(entry.offset, footprint(entry.bytes));
           return std::ranges::all_of(stored.subspan(entry.bytes),
                                      [](std::byte byte) { return byte == std::byte{}; }) &&
                  mapping_->digest(stored.first(entry.bytes)) == entry.checksum;
         });
}

Weights CacheFile::weights(const CacheEntry& entry) const {
  return share(mapping_, entry.offset, entry.bytes);
}

CacheFileWriter::CacheFileWriter(std::string temporary_path, const Digest& model_key)
    : temporary_path_(std::move(temporary_path)),
      file_(temporary_path_, platform::File::Mode::kCreateNew),
      model_key_(model_key),
      end_(sizeof(Header)) {
  file_.try_lock();
}

CacheFileWriter::~CacheFileWriter() {
  if (file_) platform::remove_file(temporary_path_);
}

uint64_t CacheFileWriter::size_with(size_t bytes) const {
  return end_ + footprint(bytes) + (entries_.size() + 1) * sizeof(CacheEntry);
}

// Plain writes, because a full disk would be a signal through a writable mapping.
bool CacheFileWriter::append(const Digest& key, std::span<const std::byte> content) {
  bool is_written = static_cast<bool>(file_);
  const Digest checksum = digest_in_chunks(content, [&](std::span<const std::byte> chunk) {
    is_written = is_written &&
                 file_.write_at(end_ + (chunk.data() - content.data()), chunk.data(), chunk.size());
  });
  static constexpr std::array<std::byte, kTailPadding + kAlignment> kZeros{};
  const uint64_t taken = footprint(content.size());
  if (!is_written || !file_.write_at(end_ + content.size(), kZeros.data(), taken - content.size()))
    return false;
  entries_.push_back({key, end_, content.size(), checksum});
  end_ += taken;
  return true;
}

Weights CacheFileWriter::map_last_entry() const {
  const CacheEntry& entry = entries_.back();
  return share(std::make_shared<const MappedFile>(file_, entry.offset, footprint(entry.bytes),
                                                  temporary_path_),
               0, entry.bytes);
}

Digest CacheFileWriter::contents() const {
  Digest sum;  // In any order.
  for (const CacheEntry& entry : entries_)
    sum = {sum.low + entry.key.low, sum.high + entry.key.high};
  return sum;
}

std::optional<FileStamp> CacheFileWriter::finish(const std::string& path) {
  Header header{kMagic, kCacheFormatVersion, 0, end_, entries_.size(), model_key_};
  header.checksum = checksum_of(header, entries_);
  const size_t index_bytes = entries_.size() * sizeof(CacheEntry);
  if (entries_.empty() || !file_.write_at(end_, entries_.data(), index_bytes) ||
      !file_.write_at(0, &header, sizeof(header)) || !file_.truncate(end_ + index_bytes)) {
    return std::nullopt;
  }
  // With its time of modification set back, even a write in this very tick changes its stamp.
  std::error_code error;
  std::filesystem::last_write_time(
      platform::path_from_utf8(temporary_path_),
      std::filesystem::file_time_type::clock::now() - std::chrono::seconds(10), error);
  if (error || !platform::rename_file(temporary_path_, path)) return std::nullopt;
  const std::optional<platform::FileStatus> status = file_.status();
  if (!status) return std::nullopt;
  return FileStamp(*status, 0, end_ + index_bytes);
}

}  // namespace keel::core
