#include "weights/disk_cache.h"

#include <exception>

#include "base/trace.h"

namespace keel::core {
namespace {

constexpr uint64_t kDefaultBudget = uint64_t{2} << 30;
// Each plan with new entries makes a file, and resizing can make new plans without end.
constexpr size_t kMostFilesPerModel = 64;
// A smaller entry is not worth a mapping of its own, and stays in memory until the next launch.
constexpr size_t kSmallestMapped = size_t{64} << 10;

}  // namespace

DiskCache::DiskCache(const DiskCacheOptions& options, std::span<const std::byte> model,
                     const MappedFile* mapping)
    : folder_(options.directory),
      budget_(options.budget_bytes != 0 ? options.budget_bytes : kDefaultBudget),
      environment_(options.environment.with(kCacheFormatVersion)),
      model_(model),
      mapping_(mapping) {}

std::unique_ptr<DiskCache> DiskCache::open(const DiskCacheOptions& options,
                                           std::span<const std::byte> model,
                                           const MappedFile* mapping) try {
  const TraceZone zone("weights", "open the cache");
  std::unique_ptr<DiskCache> cache(new DiskCache(options, model, mapping));
  cache->folder_.create();
  const auto files = cache->folder_.list();
  cache->identify();
  uint64_t total = 0;
  for (const CacheFolder::File& file : files) {
    total += file.bytes;
    if (CacheFolder::is_for(file, cache->model_key_)) cache->load(file.name);
  }
  if (total > cache->budget_) cache->folder_.evict(cache->budget_, cache->model_key_);
  return cache;
} catch (const std::exception&) {
  return nullptr;
}

Digest DiskCache::hash_model() const {
  const TraceZone zone("weights", "hash the model");
  return environment_.with(mapping_ != nullptr ? mapping_->digest(model_)
                                               : digest_in_chunks(model_));
}

MappedFile::Change DiskCache::change_of_model() const {
  return mapping_ != nullptr ? mapping_->change_since_mapped() : MappedFile::Change::kUnknown;
}

void DiskCache::identify() {
  if (mapping_ == nullptr) {
    model_key_ = hash_model();
    return;
  }
  const FileStamp& stamp = mapping_->stamp();
  const Digest location = environment_.with(mapping_->location());
  const std::optional<CacheFolder::Memo> memo = folder_.recall(location);
  if (memo && memo->stamp == stamp.digest) {
    model_key_ = memo->model_key;
    return;
  }
  model_key_ = hash_model();
  folder_.remember(location, {stamp.is_settled ? stamp.digest : Digest{}, model_key_});
  if (!memo || memo->model_key == model_key_) return;
  // The model was replaced, and the weights of the old one would only double the storage.
  for (const CacheFolder::File& file : folder_.list()) {
    if (CacheFolder::is_for(file, memo->model_key)) folder_.remove(file.name);
  }
}

void DiskCache::load(const std::string& name) try {
  const CacheFile file(folder_.path_of(name));
  bool is_sound = file.has_sound_index() && file.model_key() == model_key_;
  if (is_sound && !folder_.is_sealed(name, file.stamp())) {
    const TraceZone zone("weights", "verify the cache");
    is_sound = file.has_sound_entries();
    if (is_sound && file.stamp().is_settled) folder_.seal(name, file.stamp());
  }
  // A file whose entries a later one has too was made by a process that raced with another.
  const size_t known = entries_.size();
  if (is_sound && file_bytes_ + file.bytes() <= budget_) {
    for (const CacheEntry& entry : file.entries())
      entries_.try_emplace(entry.key, file.weights(entry));
  }
  if (entries_.size() == known) {
    folder_.remove(name);
    return;
  }
  ++file_count_;
  file_bytes_ += file.bytes();
} catch (const std::exception&) {
  trace_instant("weights", "unreadable cache file");
}

Weights DiskCache::find(const Digest& key) const {
  const auto found = entries_.find(key);
  return found != entries_.end() ? found->second : Weights{};
}

Weights DiskCache::add(const Digest& key, std::span<const std::byte> content) try {
  if (has_stopped_writing_ || file_count_ >= kMostFilesPerModel || entries_.contains(key) ||
      file_bytes_ + content.size() > budget_) {
    return {};
  }
  // A run that fails publishes nothing, so the model may be restored before publish() looks at it.
  const MappedFile::Change change = change_of_model();
  if (change == MappedFile::Change::kModified ||
      (change == MappedFile::Change::kUnknown && !writer_ && hash_model() != model_key_)) {
    stop_writing();
    return {};
  }
  if (!writer_) writer_.emplace(folder_.path_of(CacheFolder::temporary_name()), model_key_);
  if (file_bytes_ + writer_->size_with(content.size()) > budget_) return {};
  if (!writer_->append(key, content)) {
    // The disk is full or read-only. The app needs what room there is more than the cache does.
    stop_writing();
    return {};
  }
  Weights& entry = entries_[key];
  if (content.size() >= kSmallestMapped) entry = writer_->map_last_entry();
  return entry;
} catch (const std::exception&) {
  return {};
}

void DiskCache::publish() try {
  if (!writer_) return;
  const TraceZone zone("weights", "publish the cache");
  // A write through a shared mapping may leave the stamp alone, so the contents decide. The stamp
  // comes first, because a file that was cut short cannot be read to its former end.
  if (change_of_model() == MappedFile::Change::kModified || hash_model() != model_key_) {
    stop_writing();
    return;
  }
  const std::string name = CacheFolder::weights_name(model_key_, writer_->contents());
  const uint64_t bytes = writer_->size_with(0);
  const std::optional<FileStamp> stamp = writer_->finish(folder_.path_of(name));
  writer_.reset();
  if (!stamp) return;
  folder_.seal(name, *stamp);
  ++file_count_;
  file_bytes_ += bytes;
  folder_.evict(budget_, model_key_);
} catch (const std::exception&) {
  stop_writing();
}

void DiskCache::stop_writing() {
  has_stopped_writing_ = true;
  writer_.reset();
}

}  // namespace keel::core
