#include "src/jit/executable_code.h"

#include <asmjit/core.h>

#include <cstring>
#include <span>

#include "base/arithmetic.h"
#include "base/platform/memory.h"

namespace keel::core {
namespace {

namespace memory = asmjit::VirtMem;

bool load_by_protection(void** pages, size_t bytes, std::span<const uint8_t> code) {
  const auto writable = memory::MemoryFlags::kAccessRW | memory::MemoryFlags::kMMapMaxAccessRWX;
  if (memory::alloc(pages, bytes, writable) != asmjit::kErrorOk) return false;
  std::memcpy(*pages, code.data(), code.size());
  if (memory::protect(*pages, bytes, memory::MemoryFlags::kAccessRX) != asmjit::kErrorOk) {
    return false;
  }
  memory::flushInstructionCache(*pages, code.size());
  return true;
}

bool load_into_jit_pages(void** pages, size_t bytes, std::span<const uint8_t> code) {
  const auto flags = memory::MemoryFlags::kAccessRWX | memory::MemoryFlags::kMMapEnableMapJit;
  if (memory::alloc(pages, bytes, flags) != asmjit::kErrorOk) return false;
  const memory::ProtectJitReadWriteScope writing(*pages, code.size());
  std::memcpy(*pages, code.data(), code.size());
  return true;
}

}  // namespace

std::unique_ptr<ExecutableCode> ExecutableCode::load(const MachineCode& code) {
  using enum platform::ExecutableMemory;
  const platform::ExecutableMemory way = platform::executable_memory();
  if (code.bytes.empty() || way == kNone) return nullptr;
  std::unique_ptr<ExecutableCode> loaded(new ExecutableCode);
  loaded->bytes_ = round_up(code.bytes.size(), memory::info().pageSize);
  const auto load_code = way == kJitPages ? load_into_jit_pages : load_by_protection;
  if (!load_code(&loaded->pages_, loaded->bytes_, code.bytes)) return nullptr;
  loaded->function_ =
      reinterpret_cast<GeneratedFunction>(static_cast<std::byte*>(loaded->pages_) + code.entry);
  return loaded;
}

ExecutableCode::~ExecutableCode() {
  if (pages_ != nullptr) memory::release(pages_, bytes_);
}

}  // namespace keel::core
