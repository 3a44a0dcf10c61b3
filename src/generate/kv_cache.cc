#include "src/generate/kv_cache.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/platform/memory.h"

namespace keel::core {
namespace {

size_t room_for(const StateTensor& tensor) {
  return round_up(tensor.declared->bytes() + kTailPadding, kAlignment);
}

}  // namespace

void KvCache::Free::operator()(std::byte* memory) const { platform::free_pages(memory, bytes); }

KvCache::KvCache(std::span<const StateTensor> tensors) : tensors_(tensors) {
  size_t total = 0;
  for (const StateTensor& tensor : tensors) total += room_for(tensor);
  memory_ = {platform::allocate_sparse_pages(total), Free{total}};
  if (!memory_) fail(KEEL_OUT_OF_MEMORY, "cannot reserve ", total, " bytes for the KV cache");
  std::byte* next = memory_.get();
  for (const StateTensor& tensor : tensors) {
    next += buffers_.emplace_back(next, room_for(tensor)).size();
  }
}

void KvCache::for_each_filled(size_t positions,
                              FunctionRef<void(std::span<std::byte>)> visit) const {
  if (positions == 0) return;
  for (size_t i = 0; i < tensors_.size(); ++i) {
    const Value& tensor = *tensors_[i].declared;
    const std::span<std::byte> bytes = buffers_[i].first(tensor.bytes());
    const std::optional<size_t> axis = tensors_[i].position_axis;
    if (!axis) {
      visit(bytes);
      continue;
    }
    size_t position_bytes = element_bytes(tensor.type);
    for (size_t inner = *axis + 1; inner < tensor.rank(); ++inner) {
      position_bytes *= static_cast<size_t>(tensor.shape[inner]);
    }
    const size_t row_bytes = position_bytes * static_cast<size_t>(tensor.shape[*axis]);
    for (size_t row = 0; row < bytes.size(); row += row_bytes) {
      visit(bytes.subspan(row, positions * position_bytes));
    }
  }
}

size_t KvCache::filled_bytes(size_t positions) const {
  size_t total = 0;
  for_each_filled(positions, [&](std::span<std::byte> stretch) { total += stretch.size(); });
  return total;
}

void KvCache::clear_recurrent_state() {
  for (size_t i = 0; i < tensors_.size(); ++i) {
    if (!tensors_[i].is_by_position) std::ranges::fill(buffers_[i], std::byte{0});
  }
}

}  // namespace keel::core
