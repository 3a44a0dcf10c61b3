#pragma once

#include "subgraph_builder/passes/pass.h"

namespace keel::core {

// The details of an Op::FUSED node whose 8-bit output is a function of its 8-bit input alone.
struct ByteTableAttributes {
  // The operators that it stands for, from one input to one output of 256 elements each. Their
  // other operands are scalar constants.
  Graph function;
};

// Merges elementwise operators that lead from one 8-bit tensor to another into one table look-up.
// They may fork and join, as x * logistic(x) does, and pass through floats.
void tabulate_byte_functions(Graph& graph, const PassContext& context);

}  // namespace keel::core
