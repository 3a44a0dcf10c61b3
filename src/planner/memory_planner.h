// Packs buffers into one arena, given only their sizes and lifetimes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace keel::core {

struct ArenaBuffer {
  size_t bytes;
  uint32_t first;  // The first and last moments at which it is in use.
  uint32_t last;
  size_t offset = 0;
};

// Sets each offset, aligned to kAlignment, and returns the arena's size. Takes O(n log n) time: it
// replays the lifetimes on a best-fit allocator. Small problems, which most models are, also get a
// quadratic largest-first search, and the smaller result is kept.
size_t plan_arena(std::span<ArenaBuffer> buffers);

// Whether two buffers share a byte at some moment. O(n log n), and blind to how the offsets were
// chosen.
bool has_overlap(std::span<const ArenaBuffer> buffers);

}  // namespace keel::core
