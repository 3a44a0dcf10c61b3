#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/buffer.h"
#include "subgraph_builder/graph/value.h"
#include "weights/mapped_file.h"

namespace keel::core {

// Bytes that a model's constants lie in: all or part of a file, or of a caller's memory. They
// start at a multiple of 4, and are copied if they did not.
class ConstantSource {
 public:
  std::span<const std::byte> bytes() const { return bytes_; }
  const MappedFile* mapping() const { return mapping_.get(); }  // Null for a caller's memory.

  // Stands for a range of this source, and for none of any other source of the model.
  Digest identity(size_t offset, size_t bytes) const;

  // Whether kernels can read `value` where it lies, at `offset`: it is aligned and padded.
  bool is_usable_in_place(const Value& value, size_t offset) const;
  // Makes `value` the constant at `offset`, with a copy unless it is usable in place. Throws if it
  // does not lie within the source.
  void attach(Value& value, size_t offset) const;

 private:
  friend class ConstantSources;

  ConstantSource(uint16_t number, std::span<const std::byte> bytes,
                 std::shared_ptr<const MappedFile> mapping);

  uint16_t number_;
  std::shared_ptr<const MappedFile> mapping_;
  const std::byte* origin_;  // Where the bytes lay before any copy.
  Buffer aligned_copy_;
  std::span<const std::byte> bytes_;
};

// The sources of one model. Each keeps its address, also when the list is moved.
class ConstantSources {
 public:
  const ConstantSource& add(const std::shared_ptr<const MappedFile>& mapping);
  // A part of `mapping`, or without one a caller's memory, which must outlive the model.
  const ConstantSource& add(std::span<const std::byte> bytes,
                            std::shared_ptr<const MappedFile> mapping = nullptr);

  size_t total_bytes() const;
  // `digest` followed by the contents of each source but `skipped`.
  Digest extend_digest(Digest digest, const ConstantSource* skipped) const;
  // `digest` followed by what stands for each source outside `covered`: its stamp where that can be
  // trusted, so that a large file need not be read.
  Digest extend_identity(Digest digest, std::span<const std::byte> covered) const;
  // Reads every source, but keeps little of it resident.
  Digest content_digest() const;
  // Whether a mapped source is known to have been written to since it was opened.
  bool was_any_file_modified() const;
  // Gives back the pages of a range in a mapped source. It stays readable.
  void release_pages(std::span<const std::byte> range) const;

 private:
  std::vector<std::unique_ptr<const ConstantSource>> sources_;
};

}  // namespace keel::core
