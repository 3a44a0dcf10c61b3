#include "src/planner/interpreter_costs.h"

#include "src/jit/code_cache.h"

namespace keel::core {
namespace {

// All costs are modelled cycles of a Cortex-A76, from `bench/arm --steps` on single operators.
constexpr double kLanes = 4;
constexpr double kForXnnpackStep = 400;
constexpr double kForXnnpackRow = 35;  // With a broadcast operand, it makes a call for each row.

// The operand that is broadcast and is no scalar, or null.
const Value* broadcast_operand(const NodeView& node) {
  for (size_t i = 0; i < node.input_count(); ++i) {
    const int64_t elements = node.input(i).elements();
    if (elements > 1 && elements < node.output().elements()) return &node.input(i);
  }
  return nullptr;
}

// What the interpreter takes more for each vector. Where that is under a cycle, it counts as none:
// a region's intermediate values stay in the cache, which the model does not see.
double interpreter_excess(const NodeView& node, const Value* broadcast) {
  switch (node.op()) {
    using enum Op;
    case LOGISTIC:
    case TANH: return 1.6;
    case RELU6:
    case RELU_0_TO_1:
    case RELU_N1_TO_1: return 2;
    case SQUARED_DIFFERENCE: return 2.5;
    case LEAKY_RELU: return 4.2;
    case PRELU: return 5.5;
    // The interpreter first spreads such an operand along the rows.
    case ADD:
    case SUB:
    case MUL: return broadcast != nullptr && broadcast->shape.back() == 1 ? 3.5 : 0;
    default: return 0;
  }
}

// Switching `jit` off asks for the interpreter, and that no memory be made executable to find out.
bool cannot_generate(const Optimizations& optimizations) {
  return optimizations.enabled("jit") &&
         CodeCache::instance().describe().instruction_set == nullptr;
}

}  // namespace

bool generates_code(const Optimizations& optimizations) {
  return optimizations.enabled("jit") && !cannot_generate(optimizations);
}

bool xnnpack_beats_interpreter(const NodeView& node, const Target& target,
                               const Optimizations& optimizations) {
  const Value& output = node.output();
  if (!target.has(Feature::kNeon) || optimizations.kernels() != KEEL_KERNELS_AUTO ||
      !optimizations.enabled("xnnpack") || output.type != DType::kFloat32 ||
      output.elements() <= 1) {
    return false;
  }
  const Value* broadcast = broadcast_operand(node);
  const auto elements = static_cast<double>(output.elements());
  const double rows =
      broadcast != nullptr ? elements / static_cast<double>(output.shape.back()) : 0;
  return elements / kLanes * interpreter_excess(node, broadcast) >
             kForXnnpackStep + rows * kForXnnpackRow &&
         cannot_generate(optimizations);
}

}  // namespace keel::core
