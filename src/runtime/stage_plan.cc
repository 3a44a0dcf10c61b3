#include "src/runtime/stage_plan.h"

#include <algorithm>

namespace keel::core {
namespace {

// Exchanging buffers makes the plan bind again, which costs more than copying a small one.
constexpr size_t kLargestCopiedVariable = size_t{64} << 10;

}  // namespace

StagePlan::StagePlan(Stage stage, SlotFinder find_slot, const Resources& resources)
    : end_(stage.end), plan_(std::move(stage.graph), std::move(stage.folded), resources) {
  for (Stage::Read& read : stage.reads) {
    reads_.push_back(
        {find_slot(read.port), read.port.source == ValueId::kNone, std::move(read.expected)});
  }
  const Graph& graph = plan_.graph();
  const bool updates_in_place = resources.optimizations.enabled("in-place");
  assignments_.reserve(stage.writes.size());  // So that they never move.
  for (size_t i = 0; i < stage.writes.size(); ++i) {
    const Port port = stage.writes[i];
    Slot* slot = find_slot(port);
    if (port.source != ValueId::kNone || (updates_in_place && is_slice_update(slot, i))) {
      writes_.push_back(slot);
    } else {
      assignments_.push_back({port.variable, Slot({.type = graph[graph.outputs[i]].type})});
      writes_.push_back(&assignments_.back().next);
    }
  }
  buffers_.resize(graph.inputs.size() + graph.outputs.size());
}

size_t StagePlan::tensor_bytes() const {
  size_t total = 0;
  for (const Assignment& assignment : assignments_) total += assignment.next.owned_bytes();
  return total;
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

std::optional<size_t> StagePlan::input_from(const Slot* slot) const {
  size_t input = 0;
  for (const Read& each : reads_) {
    if (each.expected.is_constant()) continue;
    if (each.slot == slot) return input;
    ++input;
  }
  return std::nullopt;
}

bool StagePlan::can_share_buffer(const Slot& read, const Slot& written) const {
  const std::optional<size_t> input = input_from(&read);
  const auto output = std::ranges::find(writes_, &written);
  return input && output != writes_.end() &&
         plan_.can_share_buffer(*input, output - writes_.begin());
}

// Any other result could leave the variable with something that it never holds, if the run failed.
bool StagePlan::is_slice_update(const Slot* variable, size_t output) const {
  const Graph& graph = plan_.graph();
  const ValueId result = graph.outputs[output];
  if (graph[result].bytes() <= kLargestCopiedVariable) return false;
  const std::optional<size_t> input = input_from(variable);
  return input && plan_.can_share_buffer(*input, output) &&
         std::ranges::any_of(graph.nodes, [&](const Node& node) {
           return node.op == Op::DYNAMIC_UPDATE_SLICE && node.outputs[0] == result &&
                  node.inputs[0] == graph.inputs[*input];
         });
}

void StagePlan::bind(const Resources& resources) {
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
  plan_.run(resources);
  for (auto& [handle, next] : assignments_) {
    Slot& variable = resources.state.variable_to_assign(handle, next.value());
    if (next.value().is_constant() || next.value().bytes() <= kLargestCopiedVariable) {
      variable.copy_from(next.value());
    } else {
      std::swap(variable, next);
    }
  }
}

}  // namespace keel::core
