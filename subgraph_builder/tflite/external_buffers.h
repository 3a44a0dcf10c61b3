#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <variant>

#include "base/error.h"
#include "subgraph_builder/model/program.h"
#include "subgraph_builder/tflite/model_file.h"

namespace keel::tflite {
struct ExternalBuffer;
}

namespace keel::core {

// The bytes of a tensor, and the source that they lie in.
struct StoredContents {
  const ConstantSource* source;
  std::span<const std::byte> bytes;
};

// The contents that a .tflite keeps outside itself, in groups: each is a section of its container
// or a file beside that.
class ExternalBuffers {
 public:
  // Adds each group to the model's sources. One that cannot be had fails only the tensors in it.
  ExternalBuffers(const ModelFile& file, LoadedModel& model);

  // The size of the file and of all its groups.
  size_t total_bytes() const { return total_bytes_; }
  // For a tensor's `external_buffer`. Throws if its contents cannot be had.
  StoredContents find(uint32_t id) const;

 private:
  std::unordered_map<uint32_t, const tflite::ExternalBuffer*> buffers_;              // By id.
  std::unordered_map<uint32_t, std::variant<const ConstantSource*, Error>> groups_;  // By index.
  size_t total_bytes_ = 0;
};

}  // namespace keel::core
