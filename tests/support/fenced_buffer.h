#pragma once

#include <asmjit/core.h>

#include <cstddef>
#include <memory>
#include <stdexcept>

#include "base/arithmetic.h"
#include "base/buffer.h"
#include "base/platform/memory.h"
#include "base/sanitizer.h"

namespace keel::test {

// Like a Buffer, but a read past its tail padding faults. That needs no sanitizer, so it also holds
// under an emulator and in assembly.
class FencedBuffer {
 public:
  FencedBuffer() = default;
  // The size must be a multiple of the alignment that is needed.
  explicit FencedBuffer(size_t bytes) {
    if constexpr (core::kHasAddressSanitizer) {  // It guards the start of a Buffer too.
      const auto buffer = std::make_shared<core::Buffer>(bytes);
      memory_ = buffer;
      data_ = buffer->data();
    } else {
      map_before_fence(bytes);
    }
  }

  std::byte* data() const { return data_; }

  template <typename T>
  T* as() const {
    return reinterpret_cast<T*>(data_);
  }

 private:
  void map_before_fence(size_t bytes) {
    namespace pages = asmjit::VirtMem;
    const size_t page = platform::page_bytes();
    const size_t readable = core::round_up(bytes + core::kTailPadding, page);
    void* memory = nullptr;
    if (pages::alloc(&memory, readable + page, pages::MemoryFlags::kAccessRW) != asmjit::kErrorOk)
      throw std::bad_alloc();
    memory_.reset(memory, [=](void* start) { pages::release(start, readable + page); });
    std::byte* fence = static_cast<std::byte*>(memory) + readable;
    if (pages::protect(fence, page, pages::MemoryFlags::kNone) != asmjit::kErrorOk)
      throw std::runtime_error("cannot protect a page");
    data_ = fence - core::kTailPadding - bytes;
  }

  std::shared_ptr<void> memory_;
  std::byte* data_ = nullptr;
};

}  // namespace keel::test
