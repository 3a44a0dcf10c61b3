#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "base/buffer.h"
#include "base/digest.h"
#include "base/function_ref.h"

namespace keel::core {

class DiskCache;

// Immutable bytes that never move, aligned to kAlignment and followed by kTailPadding.
struct Weights {
  std::shared_ptr<const std::byte> memory;
  size_t bytes = 0;

  // Takes over a buffer that no cache needs to know.
  static Weights adopt(Buffer buffer);

  explicit operator bool() const { return memory != nullptr; }
  const std::byte* data() const { return memory.get(); }
  template <typename T>
  const T* as() const {
    return reinterpret_cast<const T*>(data());
  }
};

// One model's derived weights, stored once however many nodes, plans and runners use them.
// A key must cover everything that the bytes depend on, and they must hold no pointers.
// An entry with a transient key, which is all that derives from a shape, is kept only while in use
// whatever its kind, and never goes to disk. Thread-safe.
class WeightCache {
 public:
  enum class Kind : uint8_t {
    kPacked,  // In a kernel's layout. Kept as long as the cache.
    kFolded,  // The result of constant folding. Most are only packed, so kept only while in use.
  };

  // While one lives, `publish` does nothing, so that the runs of other threads do not cut the
  // entries of one plan into many files.
  class Batch {
   public:
    explicit Batch(WeightCache& cache) : cache_(cache) { ++cache_.open_batches_; }
    ~Batch() { --cache_.open_batches_; }
    Batch(const Batch&) = delete;
    Batch& operator=(const Batch&) = delete;

   private:
    WeightCache& cache_;
  };

  WeightCache();
  ~WeightCache();
  WeightCache(const WeightCache&) = delete;
  WeightCache& operator=(const WeightCache&) = delete;

  // Also looks for entries there, and puts new ones there. Call it before any other function.
  void attach(std::unique_ptr<DiskCache> disk);
  // Makes the new entries visible to other processes. It is cheap when there are none.
  void publish();

  // Empty on a miss.
  Weights find(const Digest& key);
  // Returns the entry for `key`, which is an earlier one if another thread was first.
  Weights insert(const Digest& key, Kind kind, Buffer content);
  // On a miss, `fill` writes all `bytes` of the new entry.
  Weights find_or_create(const Digest& key, Kind kind, size_t bytes,
                         FunctionRef<void(std::byte*)> fill);

  struct Usage {
    size_t bytes = 0;
    size_t mapped_bytes = 0;  // Of those.
  };
  Usage usage() const;

 private:
  struct Store;
  std::unique_ptr<Store> store_;
  std::atomic<int32_t> open_batches_ = 0;
};

}  // namespace keel::core
