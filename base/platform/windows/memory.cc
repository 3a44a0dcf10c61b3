#include "base/platform/memory.h"

#include "base/platform/windows/win32.h"

namespace keel::platform {

size_t page_bytes() { return 4096; }

// Huge pages need a privilege that apps do not have.
std::byte* allocate_pages(size_t bytes) {
  return static_cast<std::byte*>(
      VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE));
}

std::byte* allocate_sparse_pages(size_t bytes) { return allocate_pages(bytes); }

void free_pages(std::byte* memory, size_t /*bytes*/) { VirtualFree(memory, 0, MEM_RELEASE); }

void discard_pages(std::span<std::byte> memory) {
  const size_t page = page_bytes();
  const size_t lead = (0 - reinterpret_cast<uintptr_t>(memory.data())) % page;
  if (memory.size() < lead + page) return;
  VirtualAlloc(memory.data() + lead, (memory.size() - lead) / page * page, MEM_RESET,
               PAGE_NOACCESS);
}

void prefault(std::byte* /*memory*/, size_t /*bytes*/) {}

ExecutableMemory executable_memory() { return ExecutableMemory::kByProtection; }

}  // namespace keel::platform
