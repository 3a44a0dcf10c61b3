#include "src/runtime/control/dynamic_step.h"

#include "base/trace.h"
#include "src/planner/placement.h"
#include "src/runtime/control/custom_call.h"
#include "src/runtime/control/executor.h"
#include "subgraph_builder/ops/control_flow.h"
#include "subgraph_builder/ops/registry.h"

namespace keel::core {

class DynamicStep::Call final : public DynamicCall {
 public:
  Call(DynamicStep& step, Executor& executor)
      : DynamicCall(step.outline_->graph, step.node()), step_(step), executor_(executor) {}

  std::byte* allocate_output(size_t index, const Shape& shape) override {
    validate_shape(output(index).type, shape);
    executor_.resources().require_memory(byte_size(output(index).type, shape));
    return step_.outputs_[index]->allocate(shape);
  }
  keel_string keep_text(std::string_view text) override { return executor_.keep_text(text); }

 private:
  std::shared_ptr<void>& state_slot(const Digest& key) override {
    return executor_.resources().state.object(key);
  }

  DynamicStep& step_;
  Executor& executor_;
};

DynamicStep::DynamicStep(const Node& node, std::vector<const Value*> inputs,
                         std::vector<Slot*> outputs)
    : inputs_(std::move(inputs)),
      outputs_(std::move(outputs)),
      outline_(std::make_shared<PlanOutline>()) {
  Graph& graph = outline_->graph;
  Node& copy = graph.nodes.emplace_back(node);
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (inputs_[i] != nullptr) copy.inputs[i] = graph.add(*inputs_[i]);
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    copy.outputs[i] = graph.add(Slot(outputs_[i]->value()).value());
  }
  StepOutline step{.kernel = op_name(node.op), .backend = "reference", .reason = "it has state"};
  if (node.attributes.find<CallAttributes>() != nullptr) {
    step.backend = "control";
    step.reason = "it calls subgraphs";
  } else if (find_custom<CallerOperator>(node) != nullptr) {
    step.backend = "custom";
    step.reason = "the caller implements it";
  } else if (definition_of(node).purity != Purity::kDynamic) {
    step.reason = "its output shape depends on data";
  }
  outline_->steps.push_back(step);
}

void DynamicStep::run(Executor& executor) {
  const Resources& resources = executor.resources();
  Graph& graph = outline_->graph;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (inputs_[i] != nullptr) graph[node().inputs[i]] = *inputs_[i];
  }
  const TraceZone zone("step", outline_->steps[0].kernel, [&](keel_trace_event& event) {
    outline_->describer.describe(event, resources.model.description(), graph, outline_->steps);
    event.output_count = 0;  // Their shapes are not known yet.
  });
  if (resources.recorder != nullptr) resources.recorder->enter(outline_);
  if (node().attributes.find<CallAttributes>() != nullptr) {
    run_control_flow(executor);
  } else {
    try {
      resources.interrupt.check();
      evaluate(executor);
    } catch (const Error& error) {
      // The model passed every check that could be made without this run's data.
      const bool is_data = error.status() == KEEL_INVALID_MODEL;
      resources.model.description().blame(node(),
                                          is_data ? Error(KEEL_RUN_FAILED, error.what()) : error);
    }
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    graph[node().outputs[i]].shape = outputs_[i]->value().shape;
  }
  if (resources.recorder != nullptr)
    resources.recorder->finish(resources.recorder->enter(outline_)[0]);
}

void DynamicStep::evaluate(Executor& executor) {
  const Resources& resources = executor.resources();
  if (node().op == Op::READ_VARIABLE || node().op == Op::ASSIGN_VARIABLE) {
    access_variable(resources);
    return;
  }
  executor.note_shapes_from_data();
  if (definition_of(node()).purity != Purity::kDynamic) {
    evaluate_pure(resources);
    return;
  }
  for (Slot* output : outputs_) output->clear({});
  Call call(*this, executor);
  if (const auto* custom = find_custom<CallerOperator>(node())) {
    resources.state.lend_during([&] {
      resources.workspace.lend_during(resources.interrupt, [&] {
        run_caller_operator(*custom, call, resources.model.description());
      });
    });
  } else if (const DynamicKernel kernel = all_kernels().dynamic(node().op)) {
    kernel(call);
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (outputs_[i]->value().data == nullptr)
      fail(KEEL_RUN_FAILED, "output ", i, " was not allocated");
  }
}

void DynamicStep::evaluate_pure(const Resources& resources) {
  Graph& graph = outline_->graph;
  infer_shapes(graph, node());
  const KernelRequest request = resources.request({graph, node()});
  SmallVector<std::byte*, 4> buffers;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    resources.require_memory(request.output(i).bytes());
    buffers.push_back(outputs_[i]->allocate(request.output(i).shape));
  }
  if (!has_output_elements(request)) return;
  const Kernel kernel = choose_own_kernel(request);
  StepOutline& step = outline_->steps[0];
  step.kernel = kernel.name;
  step.backend = kernel.backend;
  step.flops = count_flops(request);
  run_once(kernel, request, buffers, resources);
}

void DynamicStep::access_variable(const Resources& resources) {
  State& state = resources.state;
  const NodeView view(outline_->graph, node());
  require(is_handle(view.input(0)), view.input(0), " is not the handle of a variable");
  const int32_t handle = *view.input(0).as<int32_t>();
  if (node().op == Op::ASSIGN_VARIABLE) {
    Slot& variable = state.variable_to_assign(handle, view.input(1));
    state.reserve(handle, view.input(1).bytes(), resources.memory_limit);
    variable.copy_from(view.input(1));
    return;
  }
  const Slot* variable = state.variable(handle);
  require(variable != nullptr && variable->value().data != nullptr,
          "the variable is read before it is assigned");
  require(variable->value().type == view.output().type, "the variable holds ", variable->value(),
          ", not ", view.output().type);
  outputs_[0]->copy_from(variable->value());
}

}  // namespace keel::core
