// The format of a saved conversation. docs/internals/file-formats.md has its layout.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/digest.h"
#include "src/generate/kv_cache.h"

namespace keel::core {

size_t saved_bytes(size_t token_count, size_t cached_count, const KvCache& cache);

// `target` has the size that saved_bytes gives.
void write_conversation(const Digest& model, std::span<const int32_t> tokens, size_t cached_count,
                        const KvCache& cache, std::span<std::byte> target);

// It borrows the bytes.
class SavedConversation {
 public:
  // Throws unless they are whole, of that model, and fit its cache of `capacity` positions.
  SavedConversation(std::span<const std::byte> bytes, const Digest& model, size_t capacity,
                    const KvCache& cache);

  std::span<const int32_t> tokens() const { return tokens_; }
  size_t cached_count() const { return cached_count_; }
  void copy_into(const KvCache& cache) const;

 private:
  std::vector<int32_t> tokens_;
  size_t cached_count_;
  std::span<const std::byte> state_;
};

}  // namespace keel::core
