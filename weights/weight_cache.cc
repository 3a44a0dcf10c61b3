#include "weights/weight_cache.h"

#include <atomic>
#include <cstring>
#include <mutex>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "base/platform/fork.h"
#include "base/platform/memory.h"
#include "base/trace.h"
#include "weights/disk_cache.h"
#include "weights/weight_slabs.h"

namespace keel::core {

Weights Weights::adopt(Buffer buffer) {
  const auto owner = std::make_shared<Buffer>(std::move(buffer));
  return {{owner, owner->data()}, owner->size()};
}

namespace {

struct Totals {
  std::atomic<size_t> bytes = 0;
  std::atomic<size_t> mapped_bytes = 0;
};

// Counts an entry in the totals for as long as anyone uses it, which may be longer than the cache.
class Counted {
 public:
  Counted(Weights weights, bool is_mapped, std::shared_ptr<Totals> totals)
      : weights_(std::move(weights)),
        mapped_bytes_(is_mapped ? weights_.bytes : 0),
        totals_(std::move(totals)) {
    totals_->bytes += weights_.bytes;
    totals_->mapped_bytes += mapped_bytes_;
  }
  ~Counted() {
    totals_->bytes -= weights_.bytes;
    totals_->mapped_bytes -= mapped_bytes_;
  }
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;

 private:
  Weights weights_;
  size_t mapped_bytes_;
  std::shared_ptr<Totals> totals_;
};

// Transient entries come and go with each new shape. Unlike a Buffer's, their pages stay with the
// allocator when they are freed, so that the next ones need no page faults.
Weights create_on_heap(size_t bytes, FunctionRef<void(std::byte*)> fill) {
  size_t room = bytes + kTailPadding + kAlignment;
  const std::shared_ptr<std::byte[]> block(new std::byte[room]);
  trace_instant("memory", "allocate", bytes);
  void* start = block.get();
  auto* data = static_cast<std::byte*>(std::align(kAlignment, bytes + kTailPadding, start, room));
  std::memset(data + bytes, 0, kTailPadding);
  fill(data);
  return {{block, data}, bytes};
}

}  // namespace

struct WeightCache::Store {
  struct Entry {
    std::weak_ptr<const std::byte> memory;
    std::shared_ptr<const std::byte> kept;
    size_t bytes = 0;
  };

  ~Store() { leave_parents_file_alone(); }

  // A forked child must neither add to the file that its parent is writing, nor remove it.
  void leave_parents_file_alone() {
    if (!has_unpublished_entries || writer_fork_depth == platform::fork_depth()) return;
    std::ignore = disk.release();
    has_unpublished_entries = false;
  }

  Weights find(const Digest& key) {
    if (const auto found = entries.find(key); found != entries.end()) {
      if (auto memory = found->second.memory.lock())
        return {std::move(memory), found->second.bytes};
    }
    const Weights stored = disk != nullptr ? disk->find(key) : Weights{};
    return stored ? record(key, stored, true, true) : stored;
  }

  // Takes `content` unless the entry is mapped. Only its first `bytes` are the entry's.
  Weights insert(const Digest& key, Kind kind, Buffer& content, size_t bytes) {
    if (Weights earlier = find(key)) return earlier;
    leave_parents_file_alone();
    if (disk != nullptr && !key.is_transient()) {
      has_unpublished_entries = true;
      writer_fork_depth = platform::fork_depth();
      if (const Weights mapped = disk->add(key, {content.data(), bytes}))
        return record(key, mapped, true, true);
    }
    Buffer own = content.size() == bytes ? std::move(content) : copy_of(content, bytes);
    const bool keep = kind == Kind::kPacked && !key.is_transient();
    return record(key, Weights::adopt(std::move(own)), keep, false);
  }

  static Buffer copy_of(const Buffer& content, size_t bytes) {
    Buffer copy(bytes);
    std::memcpy(copy.data(), content.data(), bytes);
    return copy;
  }

  Weights record(const Digest& key, const Weights& weights, bool keep, bool is_mapped) {
    // Resizing folds new constants without end, so the records of freed ones must go too.
    if (entries.size() >= next_sweep) {
      std::erase_if(entries, [](const auto& item) { return item.second.memory.expired(); });
      next_sweep = 2 * entries.size() + 1;
    }
    std::shared_ptr<const std::byte> memory(std::make_shared<Counted>(weights, is_mapped, totals),
                                            weights.data());
    entries[key] = {memory, keep ? memory : nullptr, weights.bytes};
    return {std::move(memory), weights.bytes};
  }

  platform::ForkSafeMutex mutex;
  std::shared_ptr<Totals> totals = std::make_shared<Totals>();
  std::unordered_map<Digest, Entry, Digest::Hash> entries;
  size_t next_sweep = 0;
  std::unique_ptr<DiskCache> disk;
  std::atomic<bool> has_unpublished_entries = false;
  uint32_t writer_fork_depth = 0;
  // Entries on their way to the disk pass through one buffer, whose pages are faulted in only once.
  Buffer staging;
  WeightSlabs slabs;
};

WeightCache::WeightCache() : store_(std::make_unique<Store>()) {}

WeightCache::~WeightCache() = default;

void WeightCache::attach(std::unique_ptr<DiskCache> disk) { store_->disk = std::move(disk); }

void WeightCache::publish() {
  if (!store_->has_unpublished_entries || open_batches_ != 0) return;
  const std::scoped_lock lock(store_->mutex);
  store_->leave_parents_file_alone();
  store_->staging = {};
  if (store_->has_unpublished_entries.exchange(false)) store_->disk->publish();
}

Weights WeightCache::find(const Digest& key) {
  const std::scoped_lock lock(store_->mutex);
  Weights weights = store_->find(key);
  if (weights) trace_instant("weights", "hit", weights.bytes);
  return weights;
}

Weights WeightCache::insert(const Digest& key, Kind kind, Buffer content) {
  const std::scoped_lock lock(store_->mutex);
  return store_->insert(key, kind, content, content.size());
}

Weights WeightCache::find_or_create(const Digest& key, Kind kind, size_t bytes,
                                    FunctionRef<void(std::byte*)> fill) {
  if (Weights found = find(key)) return found;
  const TraceZone zone("weights", kind == Kind::kPacked ? "pack" : "fold");
  if (key.is_transient()) {
    const Weights created = create_on_heap(bytes, fill);
    const std::scoped_lock lock(store_->mutex);
    const Weights earlier = store_->find(key);
    return earlier ? earlier : store_->record(key, created, false, false);
  }
  std::unique_lock lock(store_->mutex);
  const bool stays_in_memory = kind == Kind::kPacked && store_->disk == nullptr;
  if (const auto memory = stays_in_memory ? store_->slabs.allocate(bytes) : nullptr) {
    lock.unlock();
    fill(memory.get());
    lock.lock();
    const Weights earlier = store_->find(key);
    return earlier ? earlier : store_->record(key, {memory, bytes}, true, false);
  }
  Buffer content = std::move(store_->staging);
  lock.unlock();
  if (content.data() == nullptr || content.size() < bytes) {
    content = {};
    content = Buffer(bytes);
    platform::prefault(content.data(), bytes);
  }
  fill(content.data());
  lock.lock();
  Weights weights = store_->insert(key, kind, content, bytes);
  if (store_->has_unpublished_entries) store_->staging = std::move(content);
  return weights;
}

WeightCache::Usage WeightCache::usage() const {
  return {store_->totals->bytes, store_->totals->mapped_bytes};
}

}  // namespace keel::core
