// Which operators a region can hold, and the instructions for each.
#include <algorithm>
#include <cmath>
#include <limits>

#include "src/jit/region_builder.h"
#include "subgraph_builder/ops/elementwise.h"

namespace keel::core {
namespace {

using enum Operation;

constexpr uint32_t kSignBit = 0x8000'0000;
constexpr size_t kMaxSummands = 4;
constexpr TypeSet kLaneIntegers = kQuantizedTypes | TypeSet{DType::kInt32};
constexpr TypeSet kLaneTypes = kLaneIntegers | TypeSet{DType::kFloat32, DType::kBool};

bool is_plain(const Value& value) {
  return value.type == DType::kFloat32 ||
         (kLaneTypes.contains(value.type) && !value.is_quantized());
}

bool inputs_are(const NodeView& node, DType type, size_t first = 0) {
  return std::all_of(node.node().inputs.begin() + first, node.node().inputs.end(), [&](ValueId id) {
    return node.graph()[id].type == type && is_plain(node.graph()[id]);
  });
}

bool is_all(const NodeView& node, DType type) {
  return node.output().type == type && inputs_are(node, type);
}

// The squares and cubes that converters write as powers; otherwise 0.
int small_exponent(const Value& exponent) {
  if (!is_scalar_constant(exponent)) return 0;
  const float value = *exponent.as<float>();
  return value == 2 || value == 3 ? static_cast<int>(value) : 0;
}

bool can_select(const NodeView& node) {
  // SELECT broadcasts a vector of conditions along the first axis, against NumPy's rule.
  const int64_t conditions = node.input(0).elements();
  return (node.op() == Op::SELECT_V2 || conditions == 1 ||
          conditions == node.output().elements()) &&
         is_plain(node.output()) && inputs_are(node, node.output().type, 1);
}

bool can_cast(const Value& from, const Value& to) {
  if (!is_plain(from) || !is_plain(to)) return false;
  if (from.type == DType::kBool || to.type == DType::kBool) return true;
  return from.type == DType::kFloat32 || element_bytes(to.type) == 4;  // None that would wrap.
}

int weight_of(const NodeView& node) {
  if (is_quantized_arithmetic(node)) return 8;
  const auto when = [](bool holds, int weight) { return holds ? weight : 0; };
  switch (node.op()) {
    using enum Op;
    case ADD:
    case SUB:
    case MUL:
    case DIV:
    case NEG:
    case ABS:
    case SQUARE:
    case SQRT:
    case FLOOR:
    case CEIL:
    case ROUND:
    case RELU: return when(is_all(node, DType::kFloat32), 1);
    case RELU6:
    case RELU_0_TO_1:
    case RELU_N1_TO_1:
    case LEAKY_RELU:
    case PRELU:
    case RSQRT:
    case HARD_SWISH:
    case MAXIMUM:
    case MINIMUM:
    case SQUARED_DIFFERENCE: return when(is_all(node, DType::kFloat32), 3);
    case EXP:
    case LOG:
    case TANH:
    case LOGISTIC:
    case ELU:
    case GELU:
    case SIN:
    case COS: return when(is_all(node, DType::kFloat32), cost_of(kExp));
    case ADD_N: return when(node.input_count() <= kMaxSummands && is_all(node, DType::kFloat32), 3);
    case POW: return when(is_all(node, DType::kFloat32) && small_exponent(node.input(1)) != 0, 2);
    case EQUAL:
    case NOT_EQUAL:
    case LESS:
    case LESS_EQUAL:
    case GREATER:
    case GREATER_EQUAL:
      return when(node.input(0).type != DType::kBool && inputs_are(node, node.input(0).type), 2);
    case LOGICAL_AND:
    case LOGICAL_OR:
    case LOGICAL_NOT: return when(is_all(node, DType::kBool), 1);
    case SELECT:
    case SELECT_V2: return when(can_select(node), 1);
    case CAST: return when(can_cast(node.input(0), node.output()), 2);
    case QUANTIZE:
      return when(inputs_are(node, DType::kFloat32) && is_held_in_steps(node.output()), 8);
    case DEQUANTIZE:
      return when(is_held_in_steps(node.input(0)) && node.output().type == DType::kFloat32, 3);
    default: return 0;
  }
}

Clamp range_of(DType type) {
  if (type == DType::kInt32) return {-0x1p31F, 0x1.fffffep30F};
  if (type == DType::kInt16) return {INT16_MIN, INT16_MAX};
  return type == DType::kInt8 ? Clamp{INT8_MIN, INT8_MAX} : Clamp{0, UINT8_MAX};
}

// The steps that a quantized output can take within its activation, from its zero point. Only
// arithmetic has an activation, and its scales are positive.
Clamp output_range(const NodeView& node) {
  const Value& output = node.output();
  const Clamp stored = range_of(output.type);
  const auto zero_point = static_cast<float>(output.zero_point());
  const Clamp all{stored.min - zero_point, stored.max - zero_point};
  const auto steps = [&](float real) {
    return std::clamp(std::nearbyint(real / output.scale()), all.min, all.max);
  };
  const Clamp real = node.activation();
  return real.is_identity() ? all : Clamp{steps(real.min), steps(real.max)};
}

}  // namespace

bool is_quantized_arithmetic(const NodeView& node) {
  // With such scales nothing overflows, so only a division can give NaN.
  const auto is_moderate = [](const Value& value) {
    return is_held_in_steps(value) && value.scale() >= 0x1p-40F && value.scale() <= 0x1p16F;
  };
  switch (node.op()) {
    using enum Op;
    case ADD:
    case DIV:
    case MUL:
    case PRELU:
    case SQUARED_DIFFERENCE:
    case SUB:
      return is_moderate(node.input(0)) && is_moderate(node.input(1)) && is_moderate(node.output());
    default: return false;
  }
}

int region_weight(const NodeView& node) {
  const int weight = weight_of(node);
  if (weight == 0 || node.output().elements() == 0) return 0;
  if (node.activation().is_identity()) return weight;
  return node.output().type == DType::kFloat32 || is_quantized_arithmetic(node) ? weight + 2 : 0;
}

RegionBuilder::Lane RegionBuilder::invert(Lane mask) { return emit(kXor, mask, bits(UINT32_MAX)); }

RegionBuilder::Lane RegionBuilder::zero_if_nan(Lane x) { return emit(kAnd, x, emit(kEqual, x, x)); }

RegionBuilder::Lane RegionBuilder::leak(Lane x, Lane slope) {
  const Lane negative = emit(kMultiply, x, slope);
  return emit(kSelect, emit(kLess, x, number(0)), negative, x);
}

RegionBuilder::Lane RegionBuilder::clamp(Lane x, Clamp bounds) {
  if (bounds.min != Clamp{}.min) x = emit(kAtLeast, x, number(bounds.min));
  if (bounds.max != Clamp{}.max) x = emit(kAtMost, x, number(bounds.max));
  return x;
}

RegionBuilder::Lane RegionBuilder::lower(const NodeView& node) {
  if (!is_quantized_arithmetic(node)) return clamp(lower_unclamped(node), node.activation());
  const Lane first = read_real(node, 0);
  const Lane result = lower_binary(node, first, read_real(node, 1));
  const float scale = node.output().scale();
  const Lane steps =
      node.op() == Op::DIV ? steps_of_any(result, scale) : steps_of_finite(result, scale);
  return clamp(steps, output_range(node));
}

// A product would be contracted with a sum that follows, and so round unlike the reference kernel.
RegionBuilder::Lane RegionBuilder::read_real(const NodeView& node, size_t input) {
  const Value& value = node.input(input);
  if (is_scalar_constant(value)) return number(steps_of_scalar(value) * value.scale());
  const Lane steps = read(node.node(), input);
  const Lane scale = number(value.scale());
  return emit(kMultiplyAdd, steps, scale, number(0));
}

RegionBuilder::Lane RegionBuilder::lower_unclamped(const NodeView& node) {
  if (node.op() == Op::DEQUANTIZE) return read_real(node, 0);
  Lane first = read(node.node(), 0);
  if (node.op() == Op::ADD_N) {
    for (size_t i = 1; i < node.input_count(); ++i) first = emit(kAdd, first, read(node.node(), i));
    return first;
  }
  if (node.op() == Op::POW) {
    const Lane square = emit(kMultiply, first, first);
    return small_exponent(node.input(1)) == 2 ? square : emit(kMultiply, square, first);
  }
  if (node.input_count() == 1) return lower_unary(node, first);
  const Lane second = read(node.node(), 1);
  if (node.input_count() == 2) return lower_binary(node, first, second);
  return emit(kSelect, first, second, read(node.node(), 2));
}

RegionBuilder::Lane RegionBuilder::lower_unary(const NodeView& node, Lane x) {
  switch (node.op()) {
    using enum Op;
    case NEG: return emit(kXor, x, bits(kSignBit));
    case ABS: return emit(kAnd, x, bits(~kSignBit));
    case SQUARE: return emit(kMultiply, x, x);
    case SQRT: return emit(kSquareRoot, x);
    case RSQRT: {
      const Lane root = emit(kSquareRoot, x);
      return emit(kDivide, number(1), root);
    }
    case FLOOR: return emit(kFloor, x);
    case CEIL: return emit(kCeiling, x);
    case ROUND: return emit(kRound, x);
    case RELU:
    case RELU6:
    case RELU_0_TO_1:
    case RELU_N1_TO_1: return clamp(x, *clamp_of(node.op()));
    case LEAKY_RELU: return leak(x, number(node.attributes<LeakyReluAttributes>().alpha));
    case HARD_SWISH: return emit(kHardSwish, x);
    case EXP: return emit(kExp, x);
    case LOG: return emit(kLog, x);
    case TANH: return emit(kTanh, x);
    case LOGISTIC: return emit(kLogistic, x);
    case ELU: return emit(kElu, x);
    case GELU: return emit(node.attributes<GeluAttributes>().approximate ? kTanhGelu : kGelu, x);
    case SIN: return emit(kSine, x);
    case COS: return emit(kCosine, x);
    case LOGICAL_NOT: return invert(x);
    case CAST: return lower_cast(node.input(0).type, node.output().type, x);
    case QUANTIZE: return clamp(steps_of_any(x, node.output().scale()), output_range(node));
    default: fail(KEEL_INTERNAL_ERROR, "a region cannot hold ", op_name(node.op()));
  }
}

RegionBuilder::Lane RegionBuilder::lower_binary(const NodeView& node, Lane a, Lane b) {
  const auto is_float = [&] { return node.input(0).type == DType::kFloat32; };
  const auto equal = [&] { return emit(is_float() ? kEqual : kIntegerEqual, a, b); };
  const auto less = [&](Lane x, Lane y) { return emit(is_float() ? kLess : kIntegerLess, x, y); };
  const auto less_or_equal = [&](Lane x, Lane y) {
    return is_float() ? emit(kLessOrEqual, x, y) : invert(less(y, x));
  };
  switch (node.op()) {
    using enum Op;
    case ADD: return emit(kAdd, a, b);
    case SUB: return emit(kSubtract, a, b);
    case MUL: return emit(kMultiply, a, b);
    case DIV: return emit(kDivide, a, b);
    case MAXIMUM: return emit(kMaximum, a, b);
    case MINIMUM: return emit(kMinimum, a, b);
    case SQUARED_DIFFERENCE: {
      const Lane difference = emit(kSubtract, a, b);
      return emit(kMultiply, difference, difference);
    }
    case PRELU: return leak(a, b);
    case EQUAL: return equal();
    case NOT_EQUAL: return invert(equal());
    case LESS: return less(a, b);
    case LESS_EQUAL: return less_or_equal(a, b);
    case GREATER: return less(b, a);
    case GREATER_EQUAL: return less_or_equal(b, a);
    case LOGICAL_AND: return emit(kAnd, a, b);
    case LOGICAL_OR: return emit(kOr, a, b);
    default: fail(KEEL_INTERNAL_ERROR, "a region cannot hold ", op_name(node.op()));
  }
}

RegionBuilder::Lane RegionBuilder::lower_cast(DType from, DType to, Lane x) {
  if (from == to) return x;
  if (from == DType::kBool) return emit(kAnd, x, to == DType::kFloat32 ? number(1) : bits(1));
  if (to == DType::kBool) {
    return invert(emit(from == DType::kFloat32 ? kEqual : kIntegerEqual, x, bits(0)));
  }
  if (from != DType::kFloat32) return to == DType::kFloat32 ? emit(kToFloat, x) : x;
  // It saturates, and NaN gives 0. The largest int32 is no float.
  const Lane integer = emit(kToInteger, clamp(zero_if_nan(x), range_of(to)));
  if (to != DType::kInt32) return integer;
  const Lane is_too_large = emit(kLessOrEqual, number(0x1p31F), x);
  return emit(kSelect, is_too_large, bits(INT32_MAX), integer);
}

// As Requantizer does it: ties go to even, and NaN to the zero point.
RegionBuilder::Lane RegionBuilder::steps_of_any(Lane x, float scale) {
  return zero_if_nan(emit(kRound, emit(kDivide, x, number(scale))));
}

// With fused multiply-adds, a quotient that is corrected by its remainder equals that of a
// division.
RegionBuilder::Lane RegionBuilder::steps_of_finite(Lane x, float scale) {
  const Lane reciprocal = number(1 / scale);
  const Lane estimate = emit(kMultiply, x, reciprocal);
  const Lane remainder = emit(kMultiplyAdd, estimate, number(-scale), x);
  return emit(kRound, emit(kMultiplyAdd, remainder, reciprocal, estimate));
}

}  // namespace keel::core
