#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "src/profile/outline.h"
#include "src/runtime/resources.h"
#include "src/runtime/slot.h"

namespace keel::core {

class Executor;
class Frame;

// A node that runs between stages, straight from slots to slots: one whose shape depends on data,
// one with state, or control flow.
class DynamicStep {
 public:
  // `inputs` are null where left out. All must outlive the step.
  DynamicStep(const Node& node, std::vector<const Value*> inputs, std::vector<Slot*> outputs);

  const std::shared_ptr<PlanOutline>& outline() const { return outline_; }
  void run(Executor& executor);

 private:
  class Call;

  const Node& node() const { return outline_->graph.nodes[0]; }
  void evaluate(Executor& executor);
  void evaluate_pure(const Resources& resources);
  void access_variable(const Resources& resources);

  void run_control_flow(Executor& executor);
  void call_branch(Executor& executor, int32_t subgraph);
  void loop(Executor& executor, int32_t condition, int32_t body);
  // Runs a subgraph, whose time is not this step's.
  void call(Executor& executor, Frame& callee);

  std::vector<const Value*> inputs_;
  std::vector<Slot*> outputs_;
  // A graph of this one node, whose values are its inputs and outputs as of the latest execution.
  std::shared_ptr<PlanOutline> outline_;
  std::vector<Slot> next_;  // For a loop: the values of the coming iteration.
  std::vector<Slot> current_;
};

}  // namespace keel::core
