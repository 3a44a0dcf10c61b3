// Translates elementwise nodes into the program of a region.
#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "src/jit/region.h"
#include "subgraph_builder/graph/node_view.h"

namespace keel::core {

// What a node would add to the size of a region, or 0 if it can be part of none.
int region_weight(const NodeView& node);

// Whether it is a binary operator on quantized tensors that a region can hold. Its result is then
// rounded to the output's steps, even if nothing stores it, and equals the reference kernel's.
bool is_quantized_arithmetic(const NodeView& node);

// Whether a region's lanes hold the value as floats that count steps from its zero point.
inline bool is_held_in_steps(const Value& value) {
  return kQuantizedTypes.contains(value.type) && value.is_per_tensor();
}

inline float steps_of_scalar(const Value& value) {
  return static_cast<float>(load_integer(value.type, value.data, 0) - value.zero_point());
}

// A constant that a region holds itself, and does not take as an input.
inline bool is_scalar_constant(const Value& value) {
  return value.is_constant() && value.elements() == 1;
}

// Builds one region after another. Those that compute the same share their program.
class RegionBuilder {
 public:
  explicit RegionBuilder(const Graph& graph);

  // Appends a node that has a region_weight. `is_output` says that its result is needed outside.
  void add(const Node& node, bool is_output);
  // The fused node for all that was added since the last call.
  Node finish();

 private:
  using Lane = uint16_t;  // The result of an instruction.

  struct Input {
    ValueId value;
    uint32_t broadcast_axes;
    Lane lane;
  };

  struct Known {
    std::shared_ptr<const RegionProgram> program;
    Attributes latest;
  };

  Lane emit(Operation operation, Lane a = 0, Lane b = 0, Lane c = 0);
  Lane bits(uint32_t value);
  Lane number(float value);
  Lane invert(Lane mask);
  Lane zero_if_nan(Lane x);
  Lane leak(Lane x, Lane slope);
  Lane clamp(Lane x, Clamp bounds);
  Lane read(const Node& node, size_t input);
  Lane read_real(const NodeView& node, size_t input);
  void write(ValueId id, Lane lane);

  Lane lower(const NodeView& node);
  Lane lower_unclamped(const NodeView& node);
  Lane lower_unary(const NodeView& node, Lane x);
  Lane lower_binary(const NodeView& node, Lane a, Lane b);
  Lane lower_cast(DType from, DType to, Lane x);
  Lane steps_of_any(Lane x, float scale);
  Lane steps_of_finite(Lane x, float scale);
  Attributes share_attributes();

  const Graph& graph_;
  std::vector<Lane> lanes_;  // For each value that the current region computes.
  std::vector<ValueId> computed_;
  std::vector<Instruction> instructions_;
  std::vector<Input> inputs_;
  Node node_;
  RegionAttributes region_;
  const char* name_ = nullptr;
  uint64_t flops_ = 0;
  std::unordered_map<Digest, Known, Digest::Hash> known_;
};

}  // namespace keel::core
