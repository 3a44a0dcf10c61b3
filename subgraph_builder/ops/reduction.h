// Operators that reduce along axes.
#pragma once

#include "subgraph_builder/ops/definition.h"

namespace keel::core {

struct ReduceAttributes {
  bool keep_dims = false;

  bool operator==(const ReduceAttributes&) const = default;
};

struct CumsumAttributes {
  bool exclusive = false;
  bool reverse = false;

  bool operator==(const CumsumAttributes&) const = default;
};

// For SUM, MEAN, ARG_MAX, ARG_MIN and the REDUCE_ operators: ascending and without repeats.
Shape reduced_axes(const NodeView& node);

void define_reduction_operators(OpTable& table);

}  // namespace keel::core
