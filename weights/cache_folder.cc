#include "weights/cache_folder.h"

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <string_view>

#include "base/error.h"
#include "base/files.h"
#include "base/platform/path.h"
#include "base/platform/process_singleton.h"
#include "weights/cache_file.h"

namespace keel::core {
namespace {

namespace fs = std::filesystem;
using Mode = platform::File::Mode;
using platform::path_from_utf8;

constexpr std::string_view kPrefix = "keel-";
constexpr std::string_view kDigits = "0123456789abcdef";
constexpr size_t kStemLength = kPrefix.size() + 32;
constexpr std::string_view kWeights = ".weights";
constexpr std::string_view kSeal = ".seal";
constexpr std::string_view kMemo = ".model";
constexpr std::string_view kTemporary = ".partial";

std::string name_of(const Digest& digest, std::string_view suffix) {
  return concat(kPrefix, file_name_of(digest), suffix);
}

bool is_own(std::string_view name) {
  if (!name.starts_with(kPrefix) || name.find_first_not_of(kDigits, kPrefix.size()) != kStemLength)
    return false;
  const std::string_view suffix = name.substr(kStemLength);
  return suffix == kWeights || suffix == kSeal || suffix == kMemo || suffix == kTemporary;
}

// Nothing is synced to the disk, so after a power cut a file may be damaged under an intact stamp.
// A seal therefore holds for one boot. Where boots cannot be told apart, there are no seals.
const std::optional<Digest>& this_boot() {
  return platform::process_singleton([]() -> std::optional<Digest> {
    const std::string id = platform::boot_id();
    return id.empty() ? std::nullopt : std::optional(digest_of(id));
  });
}

// A record checks itself, so it needs no atomic write.
template <typename T>
struct Record {
  uint64_t version;
  T content;
  Digest checksum;

  Digest expected_checksum() const { return Digest{}.with_bytes(this, offsetof(Record, checksum)); }
};

template <typename T>
std::optional<T> read_record(const std::string& path) {
  Record<T> record{};
  if (!platform::File(path, Mode::kRead).read_at(0, &record, sizeof(record)) ||
      record.version != kCacheFormatVersion || record.checksum != record.expected_checksum()) {
    return std::nullopt;
  }
  return record.content;
}

template <typename T>
void write_record(const std::string& path, const T& content) {
  Record<T> record{kCacheFormatVersion, content};
  record.checksum = record.expected_checksum();
  platform::File(path, Mode::kOpenOrCreate).write_at(0, &record, sizeof(record));
}

bool is_abandoned(const std::string& temporary_path) {
  return platform::File(temporary_path, Mode::kRead).try_lock();
}

}  // namespace

void CacheFolder::create() const {
  std::error_code ignored;
  fs::create_directories(path_from_utf8(path_), ignored);
}

// The name tells only part of the model's key. The header has all of it.
std::string CacheFolder::weights_name(const Digest& model_key, const Digest& contents) {
  return name_of({.low = contents.low, .high = model_key.high}, kWeights);
}

bool CacheFolder::is_for(const File& file, const Digest& model_key) {
  return file.name.starts_with(concat(kPrefix, file_name_of(model_key).substr(0, 16)));
}

std::string CacheFolder::temporary_name() {
  return concat(kPrefix, platform::unique_file_name(), kTemporary);
}

std::string CacheFolder::seal_path(const std::string& name) const {
  return path_of(concat(name.substr(0, kStemLength), kSeal));
}

std::vector<std::string> CacheFolder::own_names() const {
  std::optional<std::vector<std::string>> names = platform::list_folder(path_);
  require_io(names.has_value(), "read the folder", path_);
  std::erase_if(*names, [&](const std::string& name) {
    std::error_code gone;
    return !is_own(name) ||
           !fs::is_regular_file(fs::symlink_status(path_from_utf8(path_of(name)), gone));
  });
  return *std::move(names);
}

std::vector<CacheFolder::File> CacheFolder::list() const {
  std::vector<File> files;
  for (std::string& name : own_names()) {
    if (!name.ends_with(kWeights)) continue;
    std::error_code error;
    fs::file_time_type used = fs::last_write_time(path_from_utf8(seal_path(name)), error);
    if (error) used = fs::last_write_time(path_from_utf8(path_of(name)), error);
    const uint64_t bytes = fs::file_size(path_from_utf8(path_of(name)), error);
    if (error) continue;
    const auto since_1970 = fs::file_time_type::clock::to_sys(used).time_since_epoch();
    files.push_back({std::move(name), bytes,
                     std::chrono::duration_cast<std::chrono::nanoseconds>(since_1970).count()});
  }
  std::ranges::sort(files, std::greater(), &File::last_used);
  return files;
}

void CacheFolder::remove(const std::string& name) const {
  unseal(name);
  platform::remove_file(path_of(name));
}

void CacheFolder::clear() const {
  for (const std::string& name : own_names()) {
    std::error_code error;
    fs::remove(path_from_utf8(path_of(name)), error);
    if (error) fail(KEEL_IO_ERROR, "cannot remove ", Quoted{path_of(name)}, ": ", error.message());
  }
}

void CacheFolder::evict(uint64_t budget, const Digest& kept_model) const {
  std::vector<File> files = list();
  uint64_t total = 0;
  for (const File& file : files) total += file.bytes;
  for (size_t i = files.size(); i-- > 0 && total > budget;) {
    if (is_for(files[i], kept_model)) continue;
    total -= files[i].bytes;
    remove(std::exchange(files[i].name, {}));
  }
  const auto is_stale = [&](const std::string& name) {
    if (name.ends_with(kTemporary)) return is_abandoned(path_of(name));
    if (!name.ends_with(kMemo)) return false;
    const auto memo = read_record<Memo>(path_of(name));
    return !memo ||
           (memo->model_key != kept_model && std::ranges::none_of(files, [&](const File& file) {
              return is_for(file, memo->model_key);
            }));
  };
  for (const std::string& name : own_names()) {
    if (is_stale(name)) platform::remove_file(path_of(name));
  }
}

bool CacheFolder::is_sealed(const std::string& name, const FileStamp& stamp) const {
  if (!this_boot() || read_record<Digest>(seal_path(name)) != stamp.digest.with(*this_boot()))
    return false;
  std::error_code ignored;
  fs::last_write_time(path_from_utf8(seal_path(name)), fs::file_time_type::clock::now(), ignored);
  return true;
}

void CacheFolder::seal(const std::string& name, const FileStamp& stamp) const {
  write_record(seal_path(name), stamp.digest.with(this_boot().value_or(Digest{})));
}

void CacheFolder::unseal(const std::string& name) const { platform::remove_file(seal_path(name)); }

std::optional<CacheFolder::Memo> CacheFolder::recall(const Digest& location) const {
  return read_record<Memo>(path_of(name_of(location, kMemo)));
}

void CacheFolder::remember(const Digest& location, const Memo& memo) const {
  write_record(path_of(name_of(location, kMemo)), memo);
}

}  // namespace keel::core
