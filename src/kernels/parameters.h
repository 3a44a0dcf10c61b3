// What tuning records and callers may choose about the kernel of a node. Every choice is correct
// for every node: one that does not apply is ignored. docs/internals/kernels.md describes each.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace keel::core {

enum class Parameter : uint8_t { kBackend, kThreads, kWinograd, kTile, kBlock, kDepth, kBand };
inline constexpr size_t kParameterCount = 7;

// The values of the parameters that are words, in the order of their words.
enum class BackendChoice : uint8_t { kDefault, kKeel, kXnnpack };
enum class ThreadsChoice : uint8_t { kDefault, kOne };
enum class WinogradChoice : uint8_t { kDefault, kOff, k2x2, k4x4 };

using ParameterSet = uint8_t;

constexpr ParameterSet bit(Parameter parameter) { return 1U << static_cast<unsigned>(parameter); }

// A value for each parameter. Zero leaves the choice to the kernel.
class Parameters {
 public:
  // From "name=value,name=value". Throws KEEL_INVALID_ARGUMENT for what it does not know.
  static Parameters parse(std::string_view text);
  std::string text() const;

  template <typename T = int64_t>
  T get(Parameter parameter) const {
    return static_cast<T>(values_[static_cast<size_t>(parameter)]);
  }
  Parameters with(Parameter parameter, uint16_t value) const;
  // These, but for the ones that `other` sets.
  Parameters with(const Parameters& other) const;

  bool operator==(const Parameters&) const = default;

 private:
  std::array<uint16_t, kParameterCount> values_{};
};

// The values that are worth measuring.
std::span<const uint16_t> candidate_values(Parameter parameter);

}  // namespace keel::core
