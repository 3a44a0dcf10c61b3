#include "base/platform/memory.h"

#include <sys/mman.h>

#include "base/platform/posix/specifics.h"

namespace keel::platform {

void prefer_huge_pages(std::byte* memory, size_t bytes) { madvise(memory, bytes, MADV_HUGEPAGE); }

void avoid_huge_pages(std::byte* memory, size_t bytes) { madvise(memory, bytes, MADV_NOHUGEPAGE); }

void prefault([[maybe_unused]] std::byte* memory, [[maybe_unused]] size_t bytes) {
#ifdef MADV_POPULATE_WRITE
  constexpr size_t kFewestBytes = size_t{512} << 10;  // Less shares its pages with other blocks.
  if (bytes < kFewestBytes) return;
  // A virtual machine may give its free huge pages back to its host, and taking them again is then
  // slower than taking small ones. Memory that is read in order gains nothing from huge ones.
  avoid_huge_pages(memory, bytes);
  madvise(memory, bytes, MADV_POPULATE_WRITE);
#endif
}

ExecutableMemory executable_memory() { return ExecutableMemory::kByProtection; }

}  // namespace keel::platform
