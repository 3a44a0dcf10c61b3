#include "base/platform/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

#include "base/platform/posix/specifics.h"
#include "base/platform/process_singleton.h"

namespace keel::platform {
namespace {

constexpr size_t kHugePageBytes = size_t{2} << 20;

std::byte* map_zeros(size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return memory != MAP_FAILED ? static_cast<std::byte*>(memory) : nullptr;
}

size_t distance_to_multiple(const std::byte* address, size_t alignment) {
  return (0 - reinterpret_cast<uintptr_t>(address)) % alignment;
}

}  // namespace

size_t page_bytes() {
  return process_singleton([] { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); });
}

std::byte* allocate_pages(size_t bytes) {
  if (bytes < kHugePageBytes) return map_zeros(bytes);
  // Only aligned stretches can be huge pages, so the mapping is cut out of a larger one.
  const size_t needed = (bytes + page_bytes() - 1) / page_bytes() * page_bytes();
  std::byte* room = map_zeros(needed + kHugePageBytes);
  if (room == nullptr) return nullptr;
  const size_t lead = distance_to_multiple(room, kHugePageBytes);
  if (lead != 0) munmap(room, lead);
  munmap(room + lead + needed, kHugePageBytes - lead);
  prefer_huge_pages(room + lead, needed);
  return room + lead;
}

std::byte* allocate_sparse_pages(size_t bytes) {
  std::byte* memory = map_zeros(bytes);
  if (memory != nullptr) avoid_huge_pages(memory, bytes);
  return memory;
}

void free_pages(std::byte* memory, size_t bytes) { munmap(memory, bytes); }

void discard_pages(std::span<std::byte> memory) {
  const size_t page = page_bytes();
  const size_t lead = distance_to_multiple(memory.data(), page);
  if (memory.size() < lead + page) return;
  madvise(memory.data() + lead, (memory.size() - lead) / page * page, MADV_DONTNEED);
}

}  // namespace keel::platform
