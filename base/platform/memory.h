// Pages of virtual memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace keel::platform {

size_t page_bytes();

// Writable zeros that begin on a page, straight from the system. Null if it has none to give. Large
// blocks get huge pages where there are any, since kernels stride through them.
std::byte* allocate_pages(size_t bytes);
// The same for memory of which little may ever be written: it gets no huge pages, so that only the
// small ones that are touched become resident.
std::byte* allocate_sparse_pages(size_t bytes);
// With the size that was asked for.
void free_pages(std::byte* memory, size_t bytes);

// A hint: the system may take back the whole pages within this memory, whose contents are lost.
void discard_pages(std::span<std::byte> memory);

// A hint for new memory that is about to be filled to its end and then read in order. Taking all
// its pages in one call saves most of the cost of a fault on each.
void prefault(std::byte* memory, size_t bytes);

// What happens to a process that the system does not allow to run generated code.
enum class ExecutableMemory : uint8_t {
  kRefusedCleanly,   // Asking for the memory fails.
  kFatalIfHardened,  // Under macOS's hardened runtime it may be granted, and running the code
                     // kills.
  kFatal,            // The same for every process.
};
ExecutableMemory executable_memory();

}  // namespace keel::platform
