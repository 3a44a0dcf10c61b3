#include "subgraph_builder/xnnpack/float16.h"

#include <algorithm>
#include <cmath>
#include <span>

namespace keel::core {
namespace {

constexpr float kLargest = 65504;
constexpr float kSmallestNormal = 0x1p-14F;

// A mask of -1e9 would become infinite, and a lone factor or epsilon of 1e-9 zero.
bool fits_float16(const Value& constant) {
  const std::span numbers(constant.as<float>(), static_cast<size_t>(constant.elements()));
  if (numbers.size() == 1 && numbers[0] != 0 && std::abs(numbers[0]) < kSmallestNormal)
    return false;
  return std::ranges::none_of(numbers,
                              [](float x) { return std::isfinite(x) && std::abs(x) > kLargest; });
}

bool has_fitting_constants(const NodeView& node) {
  return std::ranges::all_of(node.node().inputs, [&](ValueId id) {
    if (id == ValueId::kNone) return true;
    const Value& value = node.graph()[id];
    return !value.is_constant() || value.type != DType::kFloat32 || fits_float16(value);
  });
}

}  // namespace

bool suits_xnn_float16(const NodeView& node, bool has_float16_inputs) {
  if (node.output().type != DType::kFloat32) return false;
  switch (node.op()) {
    // These repay converting their operands.
    case Op::BATCH_MATMUL:
    case Op::CONV_2D:
    case Op::DEPTHWISE_CONV_2D:
    case Op::FULLY_CONNECTED:
    case Op::TRANSPOSE_CONV:
      return node.input(1).type == DType::kFloat32 && has_fitting_constants(node);
    // Long sums, and the squares and quotients of norms, leave float16's range.
    case Op::AVERAGE_POOL_2D:
    case Op::DIV:
    case Op::MEAN:
    case Op::SOFTMAX:
    case Op::SQUARE:
    case Op::SQUARED_DIFFERENCE:
    case Op::SUM: return false;
    case Op::MUL:
      if (node.node().inputs[0] == node.node().inputs[1]) return false;
      [[fallthrough]];
    default: return has_float16_inputs && has_fitting_constants(node);
  }
}

}  // namespace keel::core
