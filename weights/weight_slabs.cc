#include "weights/weight_slabs.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/sanitizer.h"

namespace keel::core {

std::shared_ptr<std::byte> WeightSlabs::allocate(size_t bytes) {
  constexpr size_t kSmallestSlab = size_t{8} << 20;
  constexpr size_t kLargestSlab = size_t{64} << 20;
  // AddressSanitizer would not guard the ends of the entries.
  if (kHasAddressSanitizer || bytes >= kSmallestSlab / 2) return nullptr;
  const size_t footprint = round_up(bytes + kTailPadding, kAlignment);
  requested_bytes_ += footprint;
  if (requested_bytes_ < kSmallestSlab) return nullptr;
  if (slab_ == nullptr || footprint > slab_->size() - used_bytes_) {
    // Only the pages that are written become resident.
    slab_ = std::make_shared<Buffer>(
        std::min(requested_bytes_ / kSmallestSlab * kSmallestSlab, kLargestSlab));
    used_bytes_ = 0;
  }
  std::byte* entry = slab_->data() + used_bytes_;
  used_bytes_ += footprint;
  return {slab_, entry};
}

}  // namespace keel::core
