// Reading and writing a quantized tensor in steps: with its zero points, but without its scales. A
// double holds such numbers and the sums of their products exactly.
#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "src/kernels/common/real_values.h"
#include "src/kernels/common/requantize.h"

namespace keel::core {

// The real value of one step: the scale of an integer tensor, and 1 for any other.
inline float step_of(const Value& value) {
  return kFloatTypes.contains(value.type) ? 1 : value.scale();
}

inline Value in_steps(Value value) {
  if (!value.is_quantized()) return value;
  Quantization unit = *value.quantization;
  unit.scales = Scales(std::vector<float>(unit.scales.size(), 1));
  value.quantization = std::make_shared<const Quantization>(std::move(unit));
  return value;
}

// Rounds and clamps as Requantizer does.
inline ElementWriter<double> step_writer(const Value& output, Clamp activation) {
  Value target = in_steps(output);
  if (!target.is_quantized() && kIntegerTypes.contains(target.type)) {
    target.quantization =
        std::make_shared<const Quantization>(Quantization{.scales = {1}, .zero_points = {0}});
  }
  return ElementWriter<double>(target, bounds_in_steps(activation, step_of(output)));
}

}  // namespace keel::core
