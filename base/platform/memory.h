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

// How a process gets memory for generated code. Where it may not, asking fails.
enum class ExecutableMemory : uint8_t {
  kByProtection,  // It writes the code, and then makes the pages executable.
  // It asks for JIT pages, which each thread sees as either writable or executable. Under macOS's
  // hardened runtime, other pages may be made executable, but running them kills.
  kJitPages,
  kNone,  // It must not even ask.
};
ExecutableMemory executable_memory();

}  // namespace keel::platform
