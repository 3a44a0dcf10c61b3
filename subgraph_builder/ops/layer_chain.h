// Float convolutions and fully connected layers with the elementwise operators that follow them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace keel::core {

enum class StepKind : uint8_t { kClamp, kAdd, kMultiply, kPrelu, kHardSwish };

// How many elementwise steps can follow one layer.
inline constexpr size_t kMaxSteps = 4;

}  // namespace keel::core
