// One immutable file of a model's derived weights. docs/internals/file-formats.md describes the
// format.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/platform/file.h"
#include "weights/mapped_file.h"
#include "weights/weight_cache.h"

namespace keel::core {

inline constexpr uint32_t kCacheFormatVersion = 1;

struct CacheEntry {
  Digest key;
  uint64_t offset;
  uint64_t bytes;
  Digest checksum;
};

class CacheFile {
 public:
  // Maps the file and checks its header and index. Throws if it cannot be read.
  explicit CacheFile(const std::string& path);
  explicit CacheFile(std::shared_ptr<const MappedFile> mapping);

  // 0 if it is no cache file. Unless it is kCacheFormatVersion, the index is not sound.
  uint32_t version() const { return version_; }
  bool has_sound_index() const { return has_sound_index_; }
  // Reads every byte.
  bool has_sound_entries() const;

  const Digest& model_key() const { return model_key_; }
  const FileStamp& stamp() const { return mapping_->stamp(); }
  size_t bytes() const { return mapping_->bytes().size(); }
  std::span<const CacheEntry> entries() const { return entries_; }
  Weights weights(const CacheEntry& entry) const;

 private:
  bool read_index();

  std::shared_ptr<const MappedFile> mapping_;
  uint32_t version_ = 0;
  Digest model_key_;
  std::vector<CacheEntry> entries_;
  bool has_sound_index_ = false;
};

// Writes a cache file under a temporary name, which it locks while it lives and removes at the end.
class CacheFileWriter {
 public:
  CacheFileWriter(std::string temporary_path, const Digest& model_key);
  ~CacheFileWriter();
  CacheFileWriter(const CacheFileWriter&) = delete;
  CacheFileWriter& operator=(const CacheFileWriter&) = delete;

  // The file's size if it were finished with one more entry of `bytes`.
  uint64_t size_with(size_t bytes) const;
  // False if it cannot be written.
  bool append(const Digest& key, std::span<const std::byte> content);
  Weights map_last_entry() const;

  // The same for two writers with the same keys, so that their files replace each other.
  Digest contents() const;
  // Completes the file and renames it. Returns its stamp, or nothing if that failed.
  std::optional<FileStamp> finish(const std::string& path);

 private:
  std::string temporary_path_;
  platform::File file_;
  Digest model_key_;
  std::vector<CacheEntry> entries_;
  uint64_t end_;
};

}  // namespace keel::core
