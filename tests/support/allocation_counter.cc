#include "tests/support/allocation_counter.h"

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <filesystem>

namespace {

std::atomic<size_t> allocations = 0;
std::atomic<size_t> first_failure = SIZE_MAX;
std::atomic<size_t> last_failure = SIZE_MAX;
std::atomic<ptrdiff_t> blocks = 0;
std::atomic<ptrdiff_t> mapped_bytes = 0;

}  // namespace

#if defined(__GLIBC__) && !defined(KEEL_SANITIZE)

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace {

bool may_allocate() {
  const size_t index = allocations++;
  if (index < first_failure || index > last_failure) return true;
  errno = ENOMEM;
  return false;
}

void* counted(void* block) {
  if (block != nullptr) ++blocks;
  return block;
}

ptrdiff_t in_whole_pages(size_t bytes) {
  const size_t page = getpagesize();
  return static_cast<ptrdiff_t>((bytes + page - 1) / page * page);
}

}  // namespace

// These take the place of glibc's functions for the whole process, and forward to them.
extern "C" {
#pragma GCC visibility push(default)

void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* memory, size_t size);
void* __libc_memalign(size_t alignment, size_t size);
void __libc_free(void* memory);

void* malloc(size_t size) noexcept {
  return may_allocate() ? counted(__libc_malloc(size)) : nullptr;
}

void* calloc(size_t count, size_t size) noexcept {
  return may_allocate() ? counted(__libc_calloc(count, size)) : nullptr;
}

void* realloc(void* memory, size_t size) noexcept {
  if (memory == nullptr) return malloc(size);
  return may_allocate() ? __libc_realloc(memory, size) : nullptr;
}

void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return may_allocate() ? counted(__libc_memalign(alignment, size)) : nullptr;
}

int posix_memalign(void** memory, size_t alignment, size_t size) noexcept {
  *memory = aligned_alloc(alignment, size);
  return *memory != nullptr ? 0 : ENOMEM;
}

void free(void* memory) noexcept {
  if (memory != nullptr) --blocks;
  __libc_free(memory);
}

void* mmap(void* address, size_t bytes, int protection, int flags, int file,
           off_t offset) noexcept {
  if (!may_allocate()) return MAP_FAILED;
  const long mapped = syscall(SYS_mmap, address, bytes, protection, flags, file, offset);
  if (mapped != -1 && (flags & MAP_FIXED) == 0) mapped_bytes += in_whole_pages(bytes);
  return reinterpret_cast<void*>(mapped);  // NOLINT(performance-no-int-to-ptr)
}

int munmap(void* address, size_t bytes) noexcept {
  mapped_bytes -= in_whole_pages(bytes);
  return static_cast<int>(syscall(SYS_munmap, address, bytes));
}

#pragma GCC visibility pop
}

bool keel::test::can_count_allocations() { return true; }

#else

bool keel::test::can_count_allocations() { return false; }

#endif

namespace keel::test {

size_t count_allocations(core::FunctionRef<void()> work) {
  const size_t before = allocations;
  work();
  return allocations - before;
}

void fail_allocation(size_t index, bool is_lasting) {
  allocations = 0;
  last_failure = is_lasting ? SIZE_MAX : index;
  first_failure = index;
}

bool stop_failing_allocations() { return allocations > first_failure.exchange(SIZE_MAX); }

Holdings holdings() {
  const ptrdiff_t descriptors = std::distance(std::filesystem::directory_iterator("/proc/self/fd"),
                                              std::filesystem::directory_iterator());
  return {blocks, mapped_bytes, descriptors};
}

}  // namespace keel::test
