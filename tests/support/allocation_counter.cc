#include "tests/support/allocation_counter.h"

#include <atomic>
#include <cerrno>
#include <cstdlib>

namespace {

std::atomic<size_t> allocations = 0;

}  // namespace

#if defined(__GLIBC__) && !defined(KEEL_SANITIZE)

// These take the place of glibc's functions for the whole process, and forward to them.
extern "C" {
#pragma GCC visibility push(default)

void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* memory, size_t size);
void* __libc_memalign(size_t alignment, size_t size);

void* malloc(size_t size) noexcept {
  ++allocations;
  return __libc_malloc(size);
}

void* calloc(size_t count, size_t size) noexcept {
  ++allocations;
  return __libc_calloc(count, size);
}

void* realloc(void* memory, size_t size) noexcept {
  ++allocations;
  return __libc_realloc(memory, size);
}

void* aligned_alloc(size_t alignment, size_t size) noexcept {
  ++allocations;
  return __libc_memalign(alignment, size);
}

int posix_memalign(void** memory, size_t alignment, size_t size) noexcept {
  *memory = aligned_alloc(alignment, size);
  return *memory != nullptr ? 0 : ENOMEM;
}

#pragma GCC visibility pop
}

bool keel::test::can_count_allocations() { return true; }

#else

bool keel::test::can_count_allocations() { return false; }

#endif

size_t keel::test::count_allocations(core::FunctionRef<void()> work) {
  const size_t before = allocations;
  work();
  return allocations - before;
}
