#include "weights/base/buffer.h"

#include <sys/mman.h>

#include <cstring>
#include <new>

#include "weights/base/error.h"
#include "weights/base/trace.h"

namespace keel::core {
namespace {

// Large buffers bypass malloc, which would keep their pages after they are freed.
constexpr size_t kSmallestMapping = size_t{128} << 10;
[[maybe_unused]] constexpr size_t kHugePage = size_t{2} << 20;

std::byte* allocate(size_t bytes) {
  if (bytes < kSmallestMapping) {
    void* memory = operator new(bytes + kTailPadding, std::align_val_t{kAlignment});
    // What kernels read past the end then holds no denormal or NaN that could slow them.
    std::memset(static_cast<std::byte*>(memory) + bytes, 0, kTailPadding);
    return static_cast<std::byte*>(memory);
  }
  void* memory = mmap(nullptr, bytes + kTailPadding, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) fail(KEEL_OUT_OF_MEMORY, "cannot allocate ", bytes, " bytes");
#ifdef MADV_HUGEPAGE
  // Packing weights would otherwise spend most of its time on page faults. It is only a hint.
  if (bytes >= kHugePage) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  return static_cast<std::byte*>(memory);
}

}  // namespace

Buffer::Buffer(size_t bytes) : memory_(allocate(bytes), Free{bytes}) {
  trace_instant("memory", "allocate", bytes);
}

void Buffer::Free::operator()(std::byte* memory) const {
  if (bytes < kSmallestMapping) {
    operator delete(memory, std::align_val_t{kAlignment});
  } else {
    munmap(memory, bytes + kTailPadding);
  }
}

}  // namespace keel::core
