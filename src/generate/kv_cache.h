#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "src/generate/interface.h"
#include "src/generate/sparse_pages.h"

namespace keel::core {

// The memory of a model's state tensors, which every signature updates in place.
class KvCache {
 public:
  // It borrows the list.
  explicit KvCache(std::span<const StateTensor> tensors);

  // With room for KEEL_BUFFER_PADDING.
  std::span<std::byte> buffer(size_t index) const { return buffers_[index]; }

  // The state after `positions` tokens, tensor by tensor and in the layout that the model declares.
  size_t filled_bytes(size_t positions) const;
  void copy_to(size_t positions, std::byte* target) const;
  void copy_from(size_t positions, const std::byte* source) const;
  // Zeroes the state that is not kept by position. No mask hides that.
  void clear_recurrent_state();

 private:
  // Is given a stretch of the cache, and its offset in a copy.
  template <typename Visitor>
  void for_each_filled(size_t positions, const Visitor& visit) const;

  std::span<const StateTensor> tensors_;
  SparsePages memory_;
  std::vector<std::span<std::byte>> buffers_;
};

}  // namespace keel::core
