#pragma once

#include <cstddef>
#include <memory>

#include "base/buffer.h"

namespace keel::core {

// Memory for packed weights that all go at once. A model that streams its weights from memory for
// each token loses a fifth of its time to misses of the TLB, unless they lie in huge pages. Most
// are smaller than one, so they are put side by side, which is also the order in which they are
// read. Not thread-safe.
class WeightSlabs {
 public:
  // Aligned and padded like a Buffer. Null where a Buffer is better: for the first few megabytes,
  // beside which an unfilled huge page would count, and for an entry that fills several itself.
  std::shared_ptr<std::byte> allocate(size_t bytes);

 private:
  std::shared_ptr<Buffer> slab_;
  size_t used_bytes_ = 0;  // Of that slab.
  size_t requested_bytes_ = 0;
};

}  // namespace keel::core
