#include "src/kernels/quantized/addition.h"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "src/kernels/quantized/arm/fixed_point_addition.h"

namespace keel::core::quantized {

bool is_byte_addition(const NodeView& node) {
  const Value& output = node.output();
  const auto first = Encoding::of(node.input(0));
  const auto second = Encoding::of(node.input(1));
  if (!first || !second || !Encoding::of(output) || node.input(0).elements() != output.elements() ||
      node.input(1).elements() != output.elements()) {
    return false;
  }
  const float largest = 256 * (std::abs(first->scale) + std::abs(second->scale));
  return output.scale() >= 0x1p-60F && output.scale() <= 0x1p60F &&
         largest / output.scale() < 0x1p30F;
}

std::optional<Addition> as_addition(const NodeView& node) {
  if (!is_byte_addition(node)) return std::nullopt;
  Addition addition{.first = {*Encoding::of(node.input(0))},
                    .second = {*Encoding::of(node.input(1))},
                    .output_scale = node.output().scale(),
                    .range = ByteRange::of(node.output(), node.activation())};
#if defined(__aarch64__)
  arm::find_fixed_point(addition);
#endif
  return addition;
}

Kernel addition(const KernelRequest& node) {
  constexpr int64_t kBlock = 1024;
  const std::optional<Addition> sum = as_addition(node);
  if (!sum) return {};
  const int64_t count = node.output().elements();
  const auto run = [sum = *sum, count, add = line_routines()->add](const KernelCall& call) {
    call.threads.parallel_for(
        ceil_div(count, kBlock), 6 * kBlock, [&](int64_t begin, int64_t end, size_t /*thread*/) {
          const int64_t first = begin * kBlock;
          add(sum, call.input<uint8_t>(0) + first, call.input<uint8_t>(1) + first,
              std::min(end * kBlock, count) - first, call.output<uint8_t>() + first);
        });
  };
  return {.run = run, .name = "int8_add", .overwritable_inputs = input_bit(0) | input_bit(1)};
}

}  // namespace keel::core::quantized
