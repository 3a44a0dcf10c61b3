// Operators whose output elements each follow from the same position of their broadcast inputs.
#pragma once

#include <optional>
#include <vector>

#include "subgraph_builder/ops/definition.h"

namespace keel::core {

struct LeakyReluAttributes {
  float alpha = 0;

  bool operator==(const LeakyReluAttributes&) const = default;
};

struct GeluAttributes {
  bool approximate = false;  // With tanh in place of erf.

  bool operator==(const GeluAttributes&) const = default;
};

struct BucketizeAttributes {
  std::vector<float> boundaries;  // Ascending.

  bool operator==(const BucketizeAttributes&) const = default;
};

// The grid that FAKE_QUANT rounds to, already moved so that zero is on it.
struct FakeQuantAttributes {
  float min = 0;
  float max = 0;
  float step = 1;

  bool operator==(const FakeQuantAttributes&) const = default;
};

bool is_elementwise(Op op);

// Whether the node computes with the real numbers that its 8- and 16-bit integers stand for: it has
// such operands, and all of them are quantized. Otherwise integers count as they are stored.
bool has_scaled_operands(const NodeView& node);

// Checks that the output has the type of input 0, with one scale each if they are scaled.
void validate_like_input(const NodeView& node);

// The shape with which an input broadcasts. Only SELECT's condition differs from its own.
Shape broadcast_operand_shape(const NodeView& node, size_t input);

// The bounds of RELU and its like. Nothing for another operator.
std::optional<Clamp> clamp_of(Op op);

// A StableHLO operator that means the same as a builtin one becomes that one when it is read.
void define_elementwise_operators(OpTable& table);

}  // namespace keel::core
