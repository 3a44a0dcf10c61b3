#include "src/profile/step_describer.h"

#include <algorithm>

#include "src/profile/operator_facts.h"
#include "src/profile/outline.h"

namespace keel::core {

void StepDescriber::describe(keel_trace_event& event, const ModelDescription& description,
                             const Graph& graph, std::span<const StepOutline> steps) {
  if (steps.empty()) return;
  origins_.clear();
  for (const StepOutline& step : steps) {
    const Origins& origins = graph.nodes[step.node].origins;
    origins_.insert(origins_.end(), origins.begin(), origins.end());
  }
  // Each node of a composite has the composite as an origin.
  std::ranges::sort(origins_);
  origins_.erase(std::unique(origins_.begin(), origins_.end()), origins_.end());
  operators_.clear();
  for (const Origin origin : origins_) {
    const keel_id id = description.id_of(origin);
    operators_.push_back({id, description.operator_info(id).type, operator_name(description, id)});
  }
  event.operator_count = operators_.size();
  event.operators = operators_.data();

  tensors_.clear();
  event.input_count = add_tensors(graph, graph.nodes[steps.front().node].inputs);
  event.output_count = add_tensors(graph, graph.nodes[steps.back().node].outputs);
  event.inputs = tensors_.data();
  event.outputs = event.inputs + event.input_count;
}

size_t StepDescriber::add_tensors(const Graph& graph, std::span<const ValueId> ids) {
  const size_t before = tensors_.size();
  for (const ValueId id : ids) {
    if (id == ValueId::kNone) continue;
    const Value& value = graph[id];
    tensors_.push_back({static_cast<keel_type>(value.type), value.rank(), value.shape.data(),
                        nullptr, value.bytes()});
  }
  return tensors_.size() - before;
}

}  // namespace keel::core
