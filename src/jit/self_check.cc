#include "src/jit/self_check.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <vector>

#include "base/buffer.h"
#include "src/jit/executable_code.h"
#include "src/jit/interpreter.h"

namespace keel::core {
namespace {

using enum Operation;

constexpr std::array kTypes{DType::kFloat32, DType::kInt16, DType::kInt8, DType::kUint8};
// One input of each type, then one scalar of each type, then more floats.
constexpr uint32_t kScalarInputs = 0xF0;
constexpr uint16_t kInputCount = 10;
// Enough for one round of the unrolled loop and one of the plain loop.
constexpr size_t kVectors = 5;

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr std::array kSamples{0.5F,
                              -1.5F,
                              2.5F,
                              0.0F,
                              -0.3F,
                              1234.56F,
                              3e38F,
                              kInfinity,
                              -kInfinity,
                              -7.0F,
                              std::numeric_limits<float>::quiet_NaN()};

struct Probe {
  std::vector<Instruction> instructions;
  uint16_t operands = kInputCount;

  uint16_t add(const Instruction& instruction) {
    instructions.push_back(instruction);
    return static_cast<uint16_t>(instructions.size() - 1);
  }
  uint16_t load(uint16_t input) { return add({kLoad, kTypes[input < 8 ? input % 4 : 0], input}); }
  uint16_t compute(Operation operation, uint16_t a, uint16_t b = 0, uint16_t c = 0) {
    return add({.operation = operation, .sources = {a, b, c}});
  }
  void store(uint16_t value, DType type = DType::kFloat32) {
    add({kStore, type, operands++, {value}});
  }

  // What is loaded stays alive throughout, and so makes the kernel spill.
  Probe() {
    std::array<uint16_t, 8> loaded{};
    for (size_t input = 0; input < loaded.size(); ++input) loaded[input] = load(input);
    add_primitives();
    for (size_t input = 0; input < loaded.size(); ++input) {
      store(loaded[input], kTypes[input % 4]);
      if (input % 4 != 0) store(compute(kToFloat, loaded[input]));
    }
  }

  void add_primitives() {
    const uint16_t a = load(0);
    const uint16_t b = load(8);
    const uint16_t c = load(9);
    const uint16_t integer = load(1);
    const uint16_t bound = add({.operation = kConstant, .index = 1});
    const uint16_t mask = compute(kLess, a, b);
    // Bits are compared as numbers: as floats, many of them are NaN.
    const auto store_bits = [&](uint16_t bits) { store(compute(kToFloat, bits)); };
    for (const Operation each : {kSquareRoot, kRound, kFloor, kCeiling}) store(compute(each, a));
    for (const Operation each : {kAdd, kSubtract, kMultiply, kDivide}) store(compute(each, a, b));
    for (const Operation each : {kAtLeast, kAtMost}) store(compute(each, a, bound));
    for (const Operation each : {kToExponent, kFromExponent}) store_bits(compute(each, integer));
    for (const Operation each : {kAnd, kOr, kXor, kEqual, kLess, kLessOrEqual, kIntegerSubtract,
                                 kIntegerEqual, kIntegerLess}) {
      store_bits(compute(each, a, b));
    }
    store_bits(compute(kToInteger, compute(kMultiply, compute(kToFloat, integer), bound)));
    // These overwrite a source, each in turn, if it is not needed again.
    const auto fresh = [&](uint16_t value) { return compute(kOr, value, value); };
    for (const Operation each : {kMultiplyAdd, kSelect}) {
      const uint16_t first = each == kSelect ? mask : a;
      store(compute(each, first, b, c));
      store(compute(each, fresh(first), b, c));
      store(compute(each, first, fresh(b), c));
      store(compute(each, first, b, fresh(c)));
    }
    store(compute(kSine, compute(kToFloat, load(2))));  // Literals, and a flag that stays clear.
  }
};

bool agree(const std::vector<float>& a, const std::vector<float>& b) {
  return std::ranges::equal(
      a, b, [](float x, float y) { return x == y || (std::isnan(x) && std::isnan(y)); });
}

}  // namespace

[[gnu::cold]] bool back_end_works(const VectorUnit& unit) {
  if (unit.instruction_set == InstructionSet::kOther) return false;
  const Probe probe;
  const RegionProgram program = RegionProgram::of(probe.instructions);
  const auto code =
      ExecutableCode::load(assemble(trace_program(program, kScalarInputs), unit.instruction_set));
  if (code == nullptr) return false;

  const size_t half = kVectors * unit.lanes;  // The kernel does each half in one repeat.
  const size_t count = 2 * half;
  std::vector<float> expected(probe.operands * count);
  for (size_t i = 0; i < kInputCount * count; ++i) {
    expected[i] = kSamples[(i % count) * (1 + i / count) % kSamples.size()];
    if (i % count == 0 && i / count >= 4) expected[i] = -1234.567F;  // No byte of it is trivial.
  }
  std::vector<float> actual = expected;
  const auto operands_in = [&](std::vector<float>& memory) {
    std::vector<void*> operands(probe.operands);
    for (size_t i = 0; i < operands.size(); ++i) operands[i] = memory.data() + i * count;
    return operands;
  };
  const uint32_t constants[] = {0, std::bit_cast<uint32_t>(0.7F)};
  const Tape tape(program, kScalarInputs);
  tape.run(operands_in(expected).data(), constants, count, Buffer(tape.scratch_bytes()).data());
  std::vector<int64_t> strides(probe.operands);
  for (const Instruction& each : program.instructions) {
    const bool is_vector = each.operation == kLoad && ((kScalarInputs >> each.index) & 1) == 0;
    if (is_vector || each.operation == kStore)
      strides[each.index] = half * element_bytes(each.type);
  }
  return code->function()(operands_in(actual).data(), constants, half, 2, strides.data()) &&
         agree(expected, actual);
}

}  // namespace keel::core
