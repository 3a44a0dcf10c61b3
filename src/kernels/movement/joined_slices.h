#pragma once

#include <vector>

#include "src/kernels/movement/copy_kernel.h"
#include "subgraph_builder/passes/pass.h"

namespace keel::core {

// The details of an Op::FUSED node: a concatenation that reads some parts where they are cut from.
struct JoinedSlices {
  std::vector<OperandCopy> copies;
};

// Lets a CONCATENATION take the place of the slices that only it reads.
void join_slices(Graph& graph, const PassContext& context);

}  // namespace keel::core
