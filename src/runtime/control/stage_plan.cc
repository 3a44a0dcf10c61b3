#include "src/runtime/control/stage_plan.h"

#include <algorithm>

namespace keel::core {
namespace {

// Exchanging buffers makes the plan bind again, which costs more than copying a small one.
constexpr size_t kLargestCopiedVariable = size_t{64} << 10;

// The operand of each large DYNAMIC_UPDATE_SLICE, by its result.
using SliceUpdates = std::unordered_map<ValueId, ValueId>;

SliceUpdates find_slice_updates(const Graph& graph) {
  SliceUpdates updates;
  for (const Node& node : graph.nodes) {
    if (node.op == Op::DYNAMIC_UPDATE_SLICE &&
        graph[node.outputs[0]].bytes() > kLargestCopiedVariable) {
      updates.emplace(node.outputs[0], node.inputs[0]);
    }
  }
  return updates;
}

}  // namespace

StagePlan::StagePlan(Stage stage, std::vector<Weights> shared_results,
                     std::unique_ptr<PaddingSkipper> padding, SlotFinder find_slot,
                     const Resources& resources)
    : end_(stage.end),
      shared_results_(std::move(shared_results)),
      padding_(std::move(padding)),
      plan_(std::move(stage.graph), std::move(stage.folded), resources) {
  for (Stage::Read& read : stage.reads) {
    const Slot* slot = find_slot(read.port);
    if (!read.expected.is_constant()) input_of_.emplace(slot, input_of_.size());
    reads_.push_back({slot, read.port.source == ValueId::kNone, std::move(read.expected)});
  }
  const Graph& graph = plan_.graph();
  const auto updated =
      resources.optimizations.enabled("in-place") ? find_slice_updates(graph) : SliceUpdates();
  // Any other result could leave the variable with something that it never holds, if the run
  // failed.
  const auto stays_in_place = [&](const Slot* variable, size_t output) {
    const auto input = input_of_.find(variable);
    const auto update = updated.find(graph.outputs[output]);
    return input != input_of_.end() && update != updated.end() &&
           update->second == graph.inputs[input->second] &&
           plan_.can_share_buffer(input->second, output);
  };
  for (size_t i = 0; i < stage.writes.size(); ++i) {
    const Port port = stage.writes[i];
    Slot* slot = find_slot(port);
    if (port.source != ValueId::kNone || stays_in_place(slot, i)) {
      writes_.push_back(slot);
      output_of_.emplace(slot, i);
    } else {
      const Value& next = graph[graph.outputs[i]];
      writes_.push_back(&resources.state.next_value(port.variable, next.type));
      assignments_.push_back({port.variable, next.bytes(), writes_.back()});
    }
  }
  buffers_.resize(graph.inputs.size() + graph.outputs.size());
}

bool StagePlan::fits() const {
  return std::ranges::all_of(reads_, [](const Read& read) {
    const Value& now = read.slot->value();
    if (now.shape != read.expected.shape || now.type != read.expected.type) return false;
    if (read.is_variable && now.data == nullptr) return false;
    return !read.expected.is_constant() ||
           (now.is_constant() && now.constant->identity == read.expected.constant->identity);
  });
}

bool StagePlan::can_share_buffer(const Slot& read, const Slot& written) const {
  const auto input = input_of_.find(&read);
  const auto output = output_of_.find(&written);
  return input == input_of_.end() || output == output_of_.end() ||
         plan_.can_share_buffer(input->second, output->second);
}

void StagePlan::bind(const Resources& resources) {
  if (resources.memory_limit != 0) {
    for (const Assignment& each : assignments_)
      resources.state.reserve(each.variable, each.bytes, resources.memory_limit);
  }
  auto buffer = buffers_.begin();
  for (const Read& read : reads_) {
    if (!read.expected.is_constant()) *buffer++ = const_cast<std::byte*>(read.slot->value().data);
  }
  const Graph& graph = plan_.graph();
  for (size_t i = 0; i < writes_.size(); ++i, ++buffer) {
    if (const Value& output = graph[graph.outputs[i]]; output.is_constant()) {
      writes_[i]->refer_to(output, true);
    } else {
      *buffer = writes_[i]->allocate(output.shape);
    }
  }
  plan_.bind(buffers_, resources.workspace);
}

void StagePlan::run(const Resources& resources) {
  bind(resources);
  if (padding_ != nullptr) {
    padding_->run(plan_, buffers_, resources);
  } else {
    plan_.run(resources);
  }
  for (const Assignment& each : assignments_) {
    Slot& next = *each.next;
    Slot& variable = resources.state.variable_to_assign(each.variable, next.value());
    if (next.value().is_constant() || each.bytes <= kLargestCopiedVariable) {
      variable.copy_from(next.value());
    } else {
      std::swap(variable, next);
    }
  }
}

}  // namespace keel::core
