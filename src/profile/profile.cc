#include "src/profile/profile.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "src/tuning/shape_key.h"

namespace keel::core {
namespace {

// Of any one operand. A lookup or a slice reads no more of its table than it writes.
size_t most_bytes_touched(const Graph& graph, const Node& node) {
  constexpr Op kSelections[] = {Op::GATHER, Op::GATHER_ND, Op::EMBEDDING_LOOKUP, Op::SLICE,
                                Op::STRIDED_SLICE};
  return std::ranges::count(kSelections, node.op) > 0 ? graph[node.outputs[0]].bytes() : SIZE_MAX;
}

}  // namespace

Profile::Profile(const ModelDescription& description, const Recorder& recorder, bool is_complete)
    : nanoseconds_(recorder.total()), is_complete_(is_complete) {
  for (const auto& [outline, timings] : recorder.entries()) {
    add_allocations(description, *outline, steps_.size());
    for (size_t i = 0; i < timings.size(); ++i) {
      add_step(description, outline->graph, outline->steps[i], timings[i]);
    }
  }
  settle_fates(description, recorder);
}

void Profile::add_step(const ModelDescription& description, const Graph& graph,
                       const StepOutline& step, const StepTiming& timing) {
  const Node& node = graph.nodes[step.node];
  Step& added = steps_.emplace_back(Step{{.kernel = step.kernel,
                                          .backend = step.backend,
                                          .reason = step.reason,
                                          .partition = step.partition,
                                          .executions = timing.executions,
                                          .start_nanoseconds = timing.start,
                                          .nanoseconds = timing.nanoseconds,
                                          .flops = step.flops},
                                         operators_.size(),
                                         tensors_.size(),
                                         shape_key({graph, node}),
                                         step.parameters.text(),
                                         timing.waiting_nanoseconds});
  // Each node of a composite has the composite as an origin, so a fusion may have it many times.
  std::unordered_set<Origin> seen;
  for (const Origin origin : node.origins) {
    if (node.origins.size() == 1 || seen.insert(origin).second)
      operators_.push_back(description.id_of(origin));
  }
  added.info.operator_count = operators_.size() - added.first_operator;
  const size_t most_bytes = most_bytes_touched(graph, node);
  const auto add_tensors = [&](std::span<const ValueId> ids, size_t& count) {
    for (const ValueId id : ids) {
      if (id == ValueId::kNone) continue;
      const Value& value = graph[id];
      tensors_.push_back({static_cast<keel_type>(value.type), value.rank(),
                          shapes_.emplace_back(value.shape).data(), nullptr, value.bytes()});
      added.info.bytes += std::min(value.bytes(), most_bytes);
      ++count;
    }
  };
  add_tensors(node.inputs, added.info.input_count);
  add_tensors(node.outputs, added.info.output_count);
}

void Profile::add_allocations(const ModelDescription& description, const PlanOutline& outline,
                              size_t first_step) {
  const auto step_at = [&](uint32_t node) {
    const auto found = std::ranges::lower_bound(outline.steps, node, {}, &StepOutline::node);
    return first_step + std::min<size_t>(found - outline.steps.begin(), outline.steps.size() - 1);
  };
  for (const AllocationOutline& each : outline.allocations) {
    if (each.bytes == 0 || outline.steps.empty()) continue;
    allocations_.push_back({description.id_of(each.tensor), each.offset, each.bytes,
                            step_at(each.first_node), step_at(each.last_node)});
  }
}

void Profile::settle_fates(const ModelDescription& description, const Recorder& recorder) {
  std::unordered_map<int32_t, size_t> starts;
  for (const int32_t subgraph : recorder.subgraphs()) {
    starts[subgraph] = fates_.size();
    for (int32_t i = 0; static_cast<size_t>(i) < description.operator_count(subgraph); ++i) {
      fates_.push_back({{subgraph, i}, KEEL_FATE_REMOVED});
    }
  }
  // An operator in several plans gets the fate that means the most work, which has the least
  // number.
  const auto settle = [&](keel_id id, keel_fate fate) {
    keel_fate& known = fates_[starts.at(id.subgraph) + id.index].fate;
    known = std::min(known, fate);
  };
  for (const Recorder::Entry& entry : recorder.entries()) {
    for (const Origin origin : entry.outline->folded)
      settle(description.id_of(origin), KEEL_FATE_FOLDED);
  }
  for (const Step& step : steps_) {
    const size_t count = step.info.operator_count;
    for (size_t i = 0; i < count; ++i) {
      settle(operators_[step.first_operator + i], count == 1 ? KEEL_FATE_RUN : KEEL_FATE_FUSED);
    }
  }
  if (is_complete_ || operators_.empty()) return;
  // Nothing is known yet of the operators after the step at which planning stopped.
  const keel_id last = operators_.back();
  std::erase_if(fates_, [&](const keel_operator_fate& each) {
    return each.fate == KEEL_FATE_REMOVED &&
           (each.id.subgraph != last.subgraph || each.id.index > last.index);
  });
}

keel_profile_info Profile::info() const {
  return {.nanoseconds = nanoseconds_,
          .step_count = steps_.size(),
          .operator_count = fates_.size(),
          .operators = fates_.data(),
          .allocation_count = allocations_.size(),
          .allocations = allocations_.data(),
          .is_complete = is_complete_};
}

keel_step_info Profile::step(size_t index) const {
  require_argument(index < steps_.size(), "there is no step ", index, "; the profile has ",
                   steps_.size());
  const Step& step = steps_[index];
  keel_step_info info = step.info;
  info.operators = operators_.data() + step.first_operator;
  info.inputs = tensors_.data() + step.first_tensor;
  info.outputs = info.inputs + info.input_count;
  info.shape_key = step.shape_key.c_str();
  info.parameters = step.parameters.c_str();
  return info;
}

}  // namespace keel::core
