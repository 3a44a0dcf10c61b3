#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace keel::core {

// A read-only mapping of part of a file, followed by at least kTailPadding readable bytes.
class MappedFile {
 public:
  explicit MappedFile(const std::string& path);
  // A `length` of 0 means the rest of the file. The descriptor is not kept.
  MappedFile(int descriptor, uint64_t offset, uint64_t length);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  std::span<const std::byte> bytes() const { return bytes_; }

 private:
  void map(int descriptor, uint64_t offset, uint64_t length, const std::string& name);

  std::span<std::byte> reservation_;
  std::span<const std::byte> bytes_;
};

}  // namespace keel::core
