// The one way from a real number to a stored integer. Ties go to even, as in XNNPACK's x86 kernels
// and in the vector instructions, so that all of Keel's backends can agree bit for bit.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "subgraph_builder/graph/graph.h"

namespace keel::core {

// A negative scale turns the order of the bounds around.
inline Clamp bounds_in_steps(Clamp real, float scale) {
  const Clamp steps{real.min / scale, real.max / scale};
  return std::signbit(scale) ? Clamp{steps.max, steps.min} : steps;
}

// Rounds, adds the zero point, and clamps to the type's range and to the fused activation.
struct Requantizer {
  int32_t zero_point;
  int32_t min;
  int32_t max;

  // For an output of an integer type of at most 32 bits.
  static Requantizer of(const Value& output, Clamp activation = {});

  // `steps` is a real value divided by the output's scale: for an 8-bit weighted sum,
  // float(accumulator) * (input_scale * weight_scale / output_scale), all in float. NaN gives 0.
  template <typename Real>
  int32_t operator()(Real steps) const {
    const double rounded = steps == steps ? std::nearbyint(steps) : 0;
    return static_cast<int32_t>(std::clamp<double>(rounded + zero_point, min, max));
  }
};

}  // namespace keel::core
