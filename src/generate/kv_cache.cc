#include "src/generate/kv_cache.h"

#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"

namespace keel::core {
namespace {

size_t room_for(const StateTensor& tensor) {
  return round_up(tensor.declared->bytes() + kTailPadding, kAlignment);
}

// As the model declares it. A tensor with no axis of positions is one row of one.
struct TensorRows {
  size_t count;
  size_t capacity;
  size_t position_bytes;
};

TensorRows rows_of(const StateTensor& tensor) {
  const Value& value = *tensor.declared;
  if (!tensor.position_axis) return {1, 1, value.bytes()};
  const size_t axis = *tensor.position_axis;
  return {static_cast<size_t>(outer_size(value.shape, axis)),
          static_cast<size_t>(value.shape[axis]),
          static_cast<size_t>(inner_size(value.shape, axis)) * element_bytes(value.type)};
}

}  // namespace

KvCache::KvCache(std::span<const StateTensor> tensors) : tensors_(tensors) {
  size_t total = 0;
  for (const StateTensor& tensor : tensors) total += room_for(tensor);
  memory_ = SparsePages(total, "the KV cache");
  std::byte* next = memory_.bytes().data();
  for (const StateTensor& tensor : tensors) {
    next += buffers_.emplace_back(next, room_for(tensor)).size();
  }
}

template <typename Visitor>
void KvCache::for_each_filled(size_t positions, const Visitor& visit) const {
  size_t offset = 0;
  for (size_t i = 0; i < tensors_.size() && positions != 0; ++i) {
    const auto [rows, capacity, position_bytes] = rows_of(tensors_[i]);
    const size_t filled = tensors_[i].position_axis ? positions : 1;
    // Transposed, the rows of a group lie side by side at each position.
    const Shape& shape = tensors_[i].declared->shape;
    const size_t group = tensors_[i].is_transposed ? shape[shape.size() - 2] : 1;
    const size_t together = tensors_[i].is_transposed ? 1 : filled;
    for (size_t first = 0; first < rows; first += group) {
      for (size_t position = 0; position < filled; position += together) {
        std::byte* stored = &buffers_[i][(first * capacity + position * group) * position_bytes];
        for (size_t row = first; row < first + group; ++row, stored += position_bytes) {
          visit(stored, together * position_bytes,
                offset + (row * filled + position) * position_bytes);
        }
      }
    }
    offset += rows * filled * position_bytes;
  }
}

size_t KvCache::filled_bytes(size_t positions) const {
  size_t total = 0;
  for (const StateTensor& tensor : tensors_) {
    const TensorRows rows = rows_of(tensor);
    total += rows.count * rows.position_bytes * std::min(positions, rows.capacity);
  }
  return total;
}

void KvCache::copy_to(size_t positions, std::byte* target) const {
  for_each_filled(positions, [&](const std::byte* stored, size_t bytes, size_t offset) {
    std::memcpy(target + offset, stored, bytes);
  });
}

void KvCache::copy_from(size_t positions, const std::byte* source) const {
  for_each_filled(positions, [&](std::byte* stored, size_t bytes, size_t offset) {
    std::memcpy(stored, source + offset, bytes);
  });
}

void KvCache::clear_recurrent_state() {
  for (size_t i = 0; i < tensors_.size(); ++i) {
    if (!tensors_[i].is_by_position) std::ranges::fill(buffers_[i], std::byte{0});
  }
}

}  // namespace keel::core
