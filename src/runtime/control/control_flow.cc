// The part of DynamicStep that calls subgraphs.
#include <algorithm>

#include "src/runtime/control/dynamic_step.h"
#include "src/runtime/control/executor.h"
#include "subgraph_builder/ops/control_flow.h"

namespace keel::core {
namespace {

// The one element that steers a branch or a loop.
int64_t read_selector(const Value& value, DType type, const Node& node,
                      const Resources& resources) {
  if (value.type != type || value.elements() != 1) {
    resources.model.description().blame(
        node,
        Error(KEEL_INVALID_MODEL, concat("its condition must be one ", type, ", not ", value)));
  }
  return type == DType::kBool ? int64_t{*value.as<uint8_t>()} : int64_t{*value.as<int32_t>()};
}

}  // namespace

void DynamicStep::run_control_flow(Executor& executor) {
  const Resources& resources = executor.resources();
  const std::vector<int32_t>& subgraphs = node().attributes.get<CallAttributes>().subgraphs;
  if (node().op == Op::WHILE) {
    loop(executor, subgraphs[0], subgraphs[1]);
  } else if (node().op == Op::IF) {
    const bool taken = read_selector(*inputs_[0], DType::kBool, node(), resources) != 0;
    call_branch(executor, subgraphs[taken ? 0 : 1]);
  } else if (node().op == Op::STABLEHLO_CASE) {
    // An index out of range takes the last branch.
    const auto index =
        static_cast<size_t>(read_selector(*inputs_[0], DType::kInt32, node(), resources));
    call_branch(executor, subgraphs[std::min(index, subgraphs.size() - 1)]);
  } else if (!resources.state.has_run(subgraphs[0])) {
    call(executor, executor.frame(subgraphs[0]));
    resources.state.mark_run(subgraphs[0]);
  }
}

void DynamicStep::call(Executor& executor, Frame& callee) {
  if (Recorder* recorder = executor.resources().recorder)
    recorder->pause(recorder->enter(outline_)[0]);
  executor.call(callee, *this);
}

// Other steps may call the same subgraph, so its outputs are copied out at once.
void DynamicStep::call_branch(Executor& executor, int32_t subgraph) {
  Frame& frame = executor.frame(subgraph);
  // Weights stay constants. A constant scalar would only tie the plan to this one call.
  for (size_t i = 1; i < inputs_.size(); ++i) {
    frame.input(i - 1).refer_to(*inputs_[i], inputs_[i]->elements() > 1);
  }
  call(executor, frame);
  for (size_t i = 0; i < outputs_.size(); ++i) outputs_[i]->copy_from(frame.output(i));
}

void DynamicStep::loop(Executor& executor, int32_t condition, int32_t body) {
  const Resources& resources = executor.resources();
  Frame& test = executor.frame(condition);
  Frame& step = executor.frame(body);
  // Each is filled by itself, since a lack of memory may leave them unequal.
  for (std::vector<Slot>* slots : {&current_, &next_}) {
    while (slots->size() < inputs_.size()) slots->emplace_back(*inputs_[slots->size()]);
  }
  // What the body only passes through is never copied, and weights among it stay constants.
  for (size_t i = 0; i < inputs_.size(); ++i) {
    current_[i].refer_to(*inputs_[i], step.passes_through(i));
  }
  const auto call_with_current = [&](Frame& frame) {
    for (size_t i = 0; i < current_.size(); ++i) frame.input(i).refer_to(current_[i].value(), true);
    call(executor, frame);
  };
  while (true) {
    try {
      resources.interrupt.check();
    } catch (const Error& error) {
      resources.model.description().blame(node(), error);
    }
    call_with_current(test);
    if (read_selector(test.output(0), DType::kBool, node(), resources) == 0) break;
    call_with_current(step);
    // An output may be another position's input, so none is replaced before all are copied.
    for (size_t i = 0; i < current_.size(); ++i) {
      if (!step.passes_through(i)) next_[i].copy_from(step.output(i));
    }
    for (size_t i = 0; i < current_.size(); ++i) {
      if (!step.passes_through(i)) std::swap(current_[i], next_[i]);
    }
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    outputs_[i]->refer_to(current_[i].value(), step.passes_through(i));
  }
}

}  // namespace keel::core
