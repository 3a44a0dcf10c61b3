// What the readers of the container formats have in common.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "keel/container.h"

namespace keel::core {

struct Section {
  std::string name;
  keel_section_kind kind;
  std::span<const std::byte> bytes;
};

// Each is far above real use; docs/limits.md lists them for users.
inline constexpr size_t kMaxSections = 4096;
inline constexpr size_t kMaxSectionNameBytes = 1024;
inline constexpr size_t kMaxArchiveNesting = 4;

// The names of a language model's parts, in either format.
inline constexpr std::string_view kDecoderSection = "tf_lite_prefill_decode";
inline constexpr std::string_view kEmbedderSection = "tf_lite_embedder";
inline constexpr std::string_view kLayerEmbedderSection = "tf_lite_per_layer_embedder";
// A model's name followed by this names its weights.
inline constexpr std::string_view kWeightsSuffix = ".weights";

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Throws if the container is past a limit.
void add_section(std::vector<Section>& sections, Section section);

// Reads the bytes of a container, and throws for any that it lacks.
class ContainerReader {
 public:
  // `format` is for messages, such as ".litertlm".
  ContainerReader(std::span<const std::byte> bytes, const char* format)
      : bytes_(bytes), format_(format) {}

  std::span<const std::byte> range(uint64_t offset, uint64_t size) const {
    if (offset > bytes_.size() || size > bytes_.size() - offset) {
      fail_as_damaged("it has ", bytes_.size(), " bytes, but needs ", size, " at offset ", offset);
    }
    return bytes_.subspan(offset, size);
  }

  // Little-endian, as every CPU that Keel runs on.
  template <typename Integer>
  uint64_t number(uint64_t offset) const {
    Integer value = 0;
    std::memcpy(&value, range(offset, sizeof(value)).data(), sizeof(value));
    return value;
  }

  template <typename... Parts>
  [[noreturn]] void fail_as_damaged(const Parts&... cause) const {
    fail(KEEL_INVALID_MODEL, "the ", format_, " is truncated or damaged: ", cause...,
         "; download or copy it again");
  }

 private:
  std::span<const std::byte> bytes_;
  const char* format_;
};

}  // namespace keel::core
