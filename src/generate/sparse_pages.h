#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "base/error.h"
#include "base/platform/memory.h"

namespace keel::core {

// Zeros, of which a page takes memory only once it is written.
class SparsePages {
 public:
  SparsePages() = default;
  SparsePages(size_t bytes, const char* purpose)
      : memory_(platform::allocate_sparse_pages(bytes), Free{bytes}) {
    if (!memory_) fail(KEEL_OUT_OF_MEMORY, "cannot reserve ", bytes, " bytes for ", purpose);
  }

  std::span<std::byte> bytes() const { return {memory_.get(), memory_.get_deleter().bytes}; }

 private:
  struct Free {
    size_t bytes;
    void operator()(std::byte* memory) const { platform::free_pages(memory, bytes); }
  };

  std::unique_ptr<std::byte, Free> memory_{nullptr, Free{0}};
};

}  // namespace keel::core
