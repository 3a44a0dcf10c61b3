// Operators whose output elements each follow from the same position of their broadcast inputs.
#pragma once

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

void define_elementwise_operators(OpTable& table);

}  // namespace keel::core
