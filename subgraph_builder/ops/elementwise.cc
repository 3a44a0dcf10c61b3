#include "subgraph_builder/ops/elementwise.h"

#include <algorithm>
#include <bitset>

#include "base/platform/process_singleton.h"

namespace keel::core {
namespace {

constexpr TypeSet kBool{DType::kBool};
constexpr TypeSet kContinuous = kFloatTypes | kQuantizedTypes;
constexpr TypeSet kNumbers = kRealTypes | kComplexTypes;
constexpr TypeSet kOrdered = kRealTypes | kBool;
constexpr TypeSet kBits = kIntegerTypes | kBool;
constexpr TypeSet kScalable = kIntegerTypes | kPackedTypes | kFloat8Types;
constexpr TypeSet kCastable = kNumbers | kBool | kPackedTypes | kFloat8Types;

void require_one_scale(const Value& value) {
  if (kQuantizedTypes.contains(value.type) && value.is_quantized() && !value.is_per_tensor()) {
    fail(KEEL_UNSUPPORTED, value, " has several quantization scales, but may have only one");
  }
}

// The inputs from `first_of_one_type` on must agree in type.
Shape broadcast_inputs(const NodeView& node, size_t first_of_one_type = 0) {
  Shape shape;
  for (size_t i = 0; i < node.input_count(); ++i) {
    if (i > first_of_one_type) require_same_type(node.input(first_of_one_type), node.input(i));
    require_one_scale(node.input(i));
    shape = broadcast_shapes(shape, broadcast_operand_shape(node, i));
  }
  require_one_scale(node.output());
  return shape;
}

void infer_arithmetic(const NodeView& node, std::span<Shape> outputs) {
  outputs[0] = broadcast_inputs(node);
  // Integer recurrent networks multiply 16-bit gates into an 8-bit state.
  const bool narrows = node.op() == Op::MUL && node.input(0).type == DType::kInt16 &&
                       kQuantizedTypes.contains(node.output().type) && has_scaled_operands(node);
  if (!narrows) require_same_type(node.input(0), node.output());
  require(node.activation().is_identity() || !kComplexTypes.contains(node.output().type),
          "complex numbers cannot have a fused activation");
}

// For functions that have no meaning on plain integers.
void infer_continuous(const NodeView& node, std::span<Shape> outputs) {
  infer_arithmetic(node, outputs);
  require(kFloatTypes.contains(node.input(0).type) || has_scaled_operands(node),
          "operands of type ", node.input(0).type, " need a quantization scale");
}

// With 16-bit activations, the slopes have 8 bits like other weights.
void infer_prelu(const NodeView& node, std::span<Shape> outputs) {
  const bool mixed = node.input(0).type == DType::kInt16 && node.input(1).type == DType::kInt8;
  if (!mixed || !has_scaled_operands(node)) return infer_continuous(node, outputs);
  require_same_type(node.input(0), node.output());
  outputs[0] = broadcast_inputs(node, 1);
}

void infer_add_n(const NodeView& node, std::span<Shape> outputs) {
  for (size_t i = 1; i < node.input_count(); ++i) {
    require_shape(node.input(i), node.input(0).shape, "each input");
  }
  infer_arithmetic(node, outputs);
}

void infer_comparison(const NodeView& node, std::span<Shape> outputs) {
  require_type(node.output(), kBool, "the output");
  outputs[0] = broadcast_inputs(node);
}

void infer_select(const NodeView& node, std::span<Shape> outputs) {
  require_type(node.input(0), kBool, "the condition");
  require_same_type(node.input(1), node.output());
  outputs[0] = broadcast_inputs(node, 1);
}

void infer_complex_part(const NodeView& node, std::span<Shape> outputs) {
  const bool single = node.input(0).type == DType::kComplex64;
  require_type(node.output(), {single ? DType::kFloat32 : DType::kFloat64}, "the output");
  outputs[0] = node.input(0).shape;
}

void infer_conversion(const NodeView& node, std::span<Shape> outputs) {
  const Value& output = node.output();
  switch (node.op()) {
    case Op::QUANTIZE:
      require_type(output, kScalable, "the output");
      require(output.is_quantized() || kFloat8Types.contains(output.type), "the output, ",
              output.type, ", has no quantization scale");
      if (output.has_block_grid()) {
        fail(KEEL_UNSUPPORTED,
             "the output's blockwise quantization must be in runs along its last ",
             "axis, with whole zero points");
      }
      break;
    case Op::DEQUANTIZE: require_type(output, kFloatTypes, "the output"); break;
    case Op::BUCKETIZE: require_type(output, {DType::kInt32}, "the output"); break;
    default: require_type(output, kCastable, "the output");
  }
  outputs[0] = node.input(0).shape;
}

uint64_t add_n_flops(const NodeView& node) {
  return (node.input_count() - 1) * static_cast<uint64_t>(node.output().elements());
}

struct Member {
  Op op;
  int max_version = 1;
};

// Adds operators that differ only in what a Member holds.
void define(OpTable& table, OpDefinition shared, std::initializer_list<Member> members) {
  for (const Member& member : members) {
    shared.op = member.op;
    shared.max_version = member.max_version;
    table.push_back(shared);
  }
}

void define_unary(OpTable& table) {
  using enum Op;
  define(table, {.types = kContinuous, .infer = infer_continuous},
         {{CEIL},
          {COS, 2},
          {ELU},
          {EXP, 2},
          {FLOOR},
          {GELU, 3},
          {HARD_SWISH},
          {LEAKY_RELU, 2},
          {LOG, 2},
          {LOGISTIC, 3},
          {ROUND},
          {RSQRT, 3},
          {SIN, 2},
          {SQRT, 2},
          {TANH, 3},
          {FAKE_QUANT, 2},
          {STABLEHLO_CBRT},
          {STABLEHLO_COSINE},
          {STABLEHLO_EXPONENTIAL},
          {STABLEHLO_FLOOR},
          {STABLEHLO_LOG},
          {STABLEHLO_LOGISTIC},
          {STABLEHLO_RSQRT},
          {STABLEHLO_TANH}});
  define(
      table, {.types = kRealTypes, .infer = infer_arithmetic},
      {{ABS, 5}, {RELU, 3}, {RELU6, 3}, {RELU_0_TO_1}, {RELU_N1_TO_1}, {SIGN, 2}, {STABLEHLO_ABS}});
  define(table, {.types = kNumbers, .infer = infer_arithmetic},
         {{NEG}, {SQUARE}, {STABLEHLO_NEGATE}});
  define(table, {.types = kBool, .infer = infer_arithmetic}, {{LOGICAL_NOT}});
  define(table, {.types = kComplexTypes, .infer = infer_complex_part},
         {{REAL}, {IMAG}, {COMPLEX_ABS}});
}

void define_binary(OpTable& table) {
  using enum Op;
  define(table, {.inputs = 2, .types = kNumbers | kBool, .infer = infer_arithmetic},
         {{ADD, 6}, {MUL, 8}, {STABLEHLO_ADD}, {STABLEHLO_MULTIPLY}});
  define(table, {.inputs = 2, .types = kNumbers, .infer = infer_arithmetic},
         {{SUB, 5}, {DIV, 2}, {STABLEHLO_SUBTRACT}, {STABLEHLO_DIVIDE}});
  define(table, {.inputs = 2, .types = kRealTypes, .infer = infer_arithmetic},
         {{FLOOR_DIV, 3},
          {FLOOR_MOD, 2},
          {POW},
          {SQUARED_DIFFERENCE, 2},
          {STABLEHLO_REMAINDER},
          {STABLEHLO_POWER}});
  define(table, {.inputs = 2, .types = kOrdered, .infer = infer_arithmetic},
         {{MAXIMUM, 4}, {MINIMUM, 4}, {STABLEHLO_MAXIMUM}, {STABLEHLO_MINIMUM}});
  define(table, {.inputs = 2, .types = kContinuous, .infer = infer_continuous}, {{ATAN2}});
  define(table, {.inputs = 2, .types = kContinuous, .infer = infer_prelu}, {{PRELU}});
  define(table, {.inputs = 2, .types = kBool, .infer = infer_arithmetic},
         {{LOGICAL_AND}, {LOGICAL_OR}});
  define(table, {.inputs = 2, .types = kBits, .infer = infer_arithmetic},
         {{BITWISE_XOR}, {STABLEHLO_AND}, {STABLEHLO_OR}});
  define(table, {.inputs = 2, .types = kIntegerTypes, .infer = infer_arithmetic},
         {{RIGHT_SHIFT}, {STABLEHLO_SHIFT_LEFT}});
  define(table, {.inputs = 2, .types = kOrdered, .infer = infer_comparison},
         {{GREATER, 3}, {GREATER_EQUAL, 3}, {LESS, 3}, {LESS_EQUAL, 2}, {STABLEHLO_COMPARE}});
  define(
      table,
      {.inputs = 2, .types = kNumbers | kBool | TypeSet{DType::kString}, .infer = infer_comparison},
      {{EQUAL, 5}, {NOT_EQUAL, 4}});
}

}  // namespace

bool has_scaled_operands(const NodeView& node) {
  size_t narrow = 0;
  size_t scaled = 0;
  const auto count = [&](const Value& value) {
    if (!kQuantizedTypes.contains(value.type)) return;
    ++narrow;
    if (value.is_quantized()) ++scaled;
  };
  for (size_t i = 0; i < node.input_count(); ++i) count(node.input(i));
  count(node.output());
  return narrow != 0 && scaled == narrow;
}

void validate_like_input(const NodeView& node) {
  require_same_type(node.input(0), node.output());
  require_one_scale(node.input(0));
  require_one_scale(node.output());
}

Shape broadcast_operand_shape(const NodeView& node, size_t input) {
  Shape shape = node.input(input).shape;
  // A vector of conditions picks whole slices of the first axis.
  if (node.op() == Op::SELECT && input == 0 && shape.size() == 1) {
    if (shape[0] == 1) return {};
    shape.resize(std::max<size_t>(node.input(1).rank(), 1), 1);
  }
  return shape;
}

std::optional<Clamp> clamp_of(Op op) {
  switch (op) {
    case Op::RELU: return Clamp{.min = 0};
    case Op::RELU6: return Clamp{0, 6};
    case Op::RELU_N1_TO_1: return Clamp{-1, 1};
    case Op::RELU_0_TO_1: return Clamp{0, 1};
    default: return std::nullopt;
  }
}

bool is_elementwise(Op op) {
  const auto& elementwise = platform::process_singleton([] {
    OpTable table;
    define_elementwise_operators(table);
    std::bitset<kOpCount> ops;
    for (const OpDefinition& definition : table) ops.set(static_cast<size_t>(definition.op));
    return ops;
  });
  return elementwise[static_cast<size_t>(op)];
}

void define_elementwise_operators(OpTable& table) {
  using enum Op;
  define_unary(table);
  define_binary(table);
  define(table, {.inputs = 3, .types = kByteTypes, .typed_input = 1, .infer = infer_select},
         {{SELECT, 4}, {SELECT_V2, 2}, {STABLEHLO_SELECT}});
  define(table, {.inputs = 3, .types = kOrdered, .infer = infer_arithmetic}, {{STABLEHLO_CLAMP}});
  define(
      table,
      {.inputs = {1, Arity::kAny}, .types = kNumbers, .infer = infer_add_n, .flops = add_n_flops},
      {{ADD_N}});
  define(table, {.types = kCastable, .infer = infer_conversion}, {{CAST, 10}, {STABLEHLO_CONVERT}});
  define(table, {.types = kFloatTypes | kScalable, .infer = infer_conversion},
         {{QUANTIZE, 6}, {DEQUANTIZE, 10}});
  define(table, {.types = kRealTypes, .infer = infer_conversion}, {{BUCKETIZE}});
}

}  // namespace keel::core
