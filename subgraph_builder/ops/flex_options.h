#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace keel::core {

// The numbers in a custom operator's options, which are a FlexBuffer map.
class FlexOptions {
 public:
  // Throws unless the bytes are a sound map.
  explicit FlexOptions(std::span<const uint8_t> bytes);

  // These throw if the option is no number, or is missing and has no fallback. A bool is 0 or 1.
  double number(const char* name, std::optional<double> fallback = {}) const;
  // A whole number from `least` up to the largest int32.
  int64_t count(const char* name, int64_t least, std::optional<double> fallback = {}) const;

 private:
  std::vector<uint8_t> bytes_;
  size_t size_;
};

}  // namespace keel::core
