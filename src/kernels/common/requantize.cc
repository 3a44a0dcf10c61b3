#include "src/kernels/common/requantize.h"

#include <limits>

namespace keel::core {

Requantizer Requantizer::of(const Value& output, Clamp activation) {
  const bool is_unsigned = kUnsignedTypes.contains(output.type) || output.type == DType::kUint4;
  const int64_t count = int64_t{1} << std::min<size_t>(element_bits(output.type), 32);
  const int64_t lowest = is_unsigned ? 0 : -count / 2;
  const int64_t highest =
      std::min<int64_t>(lowest + count - 1, std::numeric_limits<int32_t>::max());
  const Requantizer full{output.zero_point(), static_cast<int32_t>(lowest),
                         static_cast<int32_t>(highest)};
  const Clamp steps = bounds_in_steps(activation, output.scale());
  return {full.zero_point, full(steps.min), full(steps.max)};
}

}  // namespace keel::core
