// Nothing can be put right behind a view that ends between two of Windows's 64 KiB boundaries. So
// the view ends on one, and the rest of the part is copied into plain memory that follows it.
#include "base/platform/file_mapping.h"

#include <algorithm>
#include <cstring>

#include "base/platform/file.h"
#include "base/platform/memory.h"
#include "base/platform/windows/win32.h"

namespace keel::platform {
namespace {

constexpr size_t kGranuleBytes = size_t{64} << 10;

size_t whole_granules(size_t bytes) { return bytes / kGranuleBytes * kGranuleBytes; }

void* map_view(HANDLE section, uint64_t offset, size_t bytes, void* address) {
  return MapViewOfFileEx(section, FILE_MAP_READ, static_cast<DWORD>(offset >> 32),
                         static_cast<DWORD>(offset), bytes, address);
}

// A view of `view_bytes` from `offset`, followed by `tail_bytes` of writable zeros. Or null.
std::byte* map_view_with_tail(HANDLE section, uint64_t offset, size_t view_bytes,
                              size_t tail_bytes) {
  // Another thread may take the addresses between finding them and using them.
  constexpr int kAttempts = 16;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    auto* base = static_cast<std::byte*>(
        VirtualAlloc(nullptr, view_bytes + tail_bytes, MEM_RESERVE, PAGE_NOACCESS));
    if (base == nullptr) return nullptr;
    VirtualFree(base, 0, MEM_RELEASE);
    if (view_bytes != 0 && map_view(section, offset, view_bytes, base) == nullptr) continue;
    if (VirtualAlloc(base + view_bytes, tail_bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE) !=
        nullptr) {
      return base;
    }
    if (view_bytes != 0) UnmapViewOfFile(base);
  }
  return nullptr;
}

}  // namespace

// The reservation is the view and the copy, without the page that follows.
FileMapping::FileMapping(const File& file, uint64_t offset, uint64_t length) {
  const uint64_t end = offset + length;
  const OwnedHandle section(CreateFileMappingW(reinterpret_cast<HANDLE>(file.handle()), nullptr,
                                               PAGE_READONLY, static_cast<DWORD>(end >> 32),
                                               static_cast<DWORD>(end), nullptr));
  if (section == nullptr) return;
  const uint64_t start = whole_granules(offset);
  const size_t view_bytes = whole_granules(end) - start;
  const size_t copied_bytes = end % kGranuleBytes;
  std::byte* base =
      map_view_with_tail(section.get(), start, view_bytes, copied_bytes + page_bytes());
  if (base == nullptr) return;
  reservation_ = {base, view_bytes + copied_bytes};
  if (copied_bytes != 0) {
    // Reading the file would move the position of a descriptor that is the caller's.
    const void* rest = map_view(section.get(), start + view_bytes, copied_bytes, nullptr);
    if (rest == nullptr) return;
    std::memcpy(base + view_bytes, rest, copied_bytes);
    UnmapViewOfFile(rest);
  }
  bytes_ = reservation_.last(length);
}

FileMapping::~FileMapping() {
  if (reservation_.empty()) return;
  const size_t view_bytes = whole_granules(reservation_.size());
  if (view_bytes != 0) UnmapViewOfFile(reservation_.data());
  VirtualFree(reservation_.data() + view_bytes, 0, MEM_RELEASE);
}

// Unlocking pages that are not locked takes them out of the working set.
void FileMapping::release_pages(std::span<const std::byte> range) const {
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(range.data()) - reinterpret_cast<uintptr_t>(reservation_.data());
  const size_t view_bytes = whole_granules(reservation_.size());
  if (offset >= view_bytes) return;
  VirtualUnlock(reservation_.data() + offset, std::min(range.size(), view_bytes - offset));
}

}  // namespace keel::platform
