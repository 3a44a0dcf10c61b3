#include "weights/weight_cache.h"

#include <mutex>
#include <unordered_map>
#include <utility>

#include "weights/base/trace.h"

namespace keel::core {

Weights Weights::adopt(Buffer buffer) {
  const auto owner = std::make_shared<Buffer>(std::move(buffer));
  return {{owner, owner->data()}, owner->size()};
}

struct WeightCache::Store {
  struct Entry {
    std::weak_ptr<const std::byte> memory;
    std::shared_ptr<const std::byte> kept;
    size_t bytes = 0;
  };

  // Resizing folds new constants without end, so the records of freed ones must go too.
  void forget_freed_entries() {
    if (entries.size() < next_sweep) return;
    std::erase_if(entries, [](const auto& item) { return item.second.memory.expired(); });
    next_sweep = 2 * entries.size() + 1;
  }

  mutable std::mutex mutex;
  std::unordered_map<Digest, Entry, Digest::Hash> entries;
  size_t next_sweep = 0;
};

WeightCache::WeightCache() : store_(std::make_unique<Store>()) {}

WeightCache::~WeightCache() = default;

Weights WeightCache::find(const Digest& key) {
  const std::scoped_lock lock(store_->mutex);
  const auto found = store_->entries.find(key);
  if (found == store_->entries.end()) return {};
  Weights weights{found->second.memory.lock(), found->second.bytes};
  if (weights) trace_instant("weights", "hit", weights.bytes);
  return weights;
}

Weights WeightCache::insert(const Digest& key, Kind kind, Buffer content) {
  Weights fresh = Weights::adopt(std::move(content));
  const std::scoped_lock lock(store_->mutex);
  store_->forget_freed_entries();
  Store::Entry& entry = store_->entries[key];
  if (auto earlier = entry.memory.lock()) return {std::move(earlier), entry.bytes};
  entry = {fresh.memory, kind == Kind::kPacked ? fresh.memory : nullptr, fresh.bytes};
  return fresh;
}

Weights WeightCache::find_or_create(const Digest& key, Kind kind, size_t bytes,
                                    FunctionRef<void(std::byte*)> fill) {
  if (Weights found = find(key)) return found;
  const TraceZone zone("weights", kind == Kind::kPacked ? "pack" : "fold");
  Buffer content(bytes);
  fill(content.data());
  return insert(key, kind, std::move(content));
}

size_t WeightCache::bytes() const {
  const std::scoped_lock lock(store_->mutex);
  size_t total = 0;
  for (const auto& [key, entry] : store_->entries) {
    if (!entry.memory.expired()) total += entry.bytes;
  }
  return total;
}

}  // namespace keel::core
