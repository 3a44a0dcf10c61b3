#pragma once

#include <span>
#include <vector>

#include "keel/keel.h"
#include "subgraph_builder/model/description.h"

namespace keel::core {

struct StepOutline;

// Tells a trace event what a step computes. It owns what the event then points at, until the next
// call, and reuses that memory so that only the first traced run allocates.
class StepDescriber {
 public:
  // `steps` are several for a whole XNNPACK partition.
  void describe(keel_trace_event& event, const ModelDescription& description, const Graph& graph,
                std::span<const StepOutline> steps);

 private:
  size_t add_tensors(const Graph& graph, std::span<const ValueId> ids);

  std::vector<Origin> origins_;
  std::vector<keel_trace_operator> operators_;
  std::vector<keel_tensor> tensors_;
};

}  // namespace keel::core
