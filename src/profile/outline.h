#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "src/kernels/parameters.h"
#include "src/profile/step_describer.h"
#include "subgraph_builder/graph/graph.h"

namespace keel::core {

// The strings are literals.
struct StepOutline {
  uint32_t node = 0;
  int32_t partition = -1;
  const char* kernel = nullptr;
  const char* backend = nullptr;
  const char* reason = nullptr;
  uint64_t flops = 0;
  Parameters parameters;
  ParameterSet tunable = 0;
};

struct AllocationOutline {
  FileTensor tensor;
  uint32_t first_node;
  uint32_t last_node;
  size_t offset;
  size_t bytes;
};

// What errors and profiles need to know of a plan. It can outlive the plan.
struct PlanOutline {
  Graph graph;
  std::vector<Origin> folded;
  std::vector<StepOutline> steps;  // In the order of their nodes.
  std::vector<AllocationOutline> allocations;
  StepDescriber describer;
};

}  // namespace keel::core
