#include "src/runtime/plan.h"

#include <algorithm>

#include "base/platform/fork.h"
#include "base/trace.h"
#include "src/runtime/plan_builder.h"

namespace keel::core {

Plan::Plan(Graph graph, std::vector<Origin> folded, const Resources& resources)
    : Plan(std::make_shared<PlanOutline>(PlanOutline{std::move(graph), std::move(folded)})) {
  PlanBuilder(*this, resources).build();
}

Plan::~Plan() {
  const platform::ForkBlocker blocker;
  // XNNPACK finds a runtime by walking its workspace's list from the newest.
  while (!partitions_.empty()) partitions_.pop_back();
}

bool Plan::lost_partitions() const {
  return std::ranges::any_of(partitions_, &XnnPartition::is_dropped);
}

void Plan::bind(std::span<std::byte* const> buffers, Workspace& workspace) {
  std::byte* arena = workspace.arena(arena_bytes_);
  if (is_bound_ && workspace_generation_ == workspace.generation() && bases_[kArena] == arena &&
      std::equal(buffers.begin(), buffers.end(), bases_.begin() + kFirstBuffer)) {
    return;
  }
  is_bound_ = false;
  bases_[kArena] = arena;
  std::ranges::copy(buffers, bases_.begin() + kFirstBuffer);
  for (size_t i = 0; i < locations_.size(); ++i) {
    const auto base = reinterpret_cast<uintptr_t>(bases_[locations_[i].base]);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): a constant's whole address is its offset.
    operands_[i] = reinterpret_cast<void*>(base + locations_[i].offset);
  }
  if (!partitions_.empty()) {
    const platform::ForkBlocker blocker;
    for (const auto& partition : partitions_) partition->bind(operands_);
  }
  workspace.measure();
  workspace_generation_ = workspace.generation();
  is_bound_ = true;
}

void Plan::run(const Resources& resources) {
  KernelCall call{nullptr, 0, nullptr, resources.threads, resources.interrupt};
  size_t index = 0;
  const auto run_step = [&] {
    const Step& step = steps_[index];
    resources.interrupt.check();
    call.operands = operands_.data() + step.first_operand;
    call.input_count = step.input_count;
    call.scratch = bases_[kArena] + step.scratch_offset;
    step.run(call);
  };
  try {
    Recorder* recorder = resources.recorder;
    if (recorder == nullptr && !tracing()) {
      for (; index < steps_.size(); ++index) run_step();
      return;
    }
    const auto timings = recorder != nullptr ? recorder->enter(outline_) : std::span<StepTiming>();
    for (; index < steps_.size(); ++index) {
      const uint32_t described = steps_[index].described;
      const size_t next =
          index + 1 < steps_.size() ? steps_[index + 1].described : outline_->steps.size();
      const auto covered = std::span(outline_->steps).subspan(described, next - described);
      const TraceZone zone(
          "step", covered.size() > 1 ? "XNNPACK partition" : outline_->steps[described].kernel,
          [&](keel_trace_event& event) {
            outline_->describer.describe(event, resources.model.description(), graph(), covered);
          });
      run_step();
      if (recorder != nullptr) recorder->finish(timings[described]);
    }
  } catch (const Error& error) {
    const uint32_t node = outline_->steps[steps_[index].described].node;
    resources.model.description().blame(graph().nodes[node], error);
  }
}

size_t Plan::bytes() const {
  const auto held = [](const auto& vector) { return vector.capacity() * sizeof(vector[0]); };
  size_t total = held(steps_) + held(locations_) + held(operands_) + held(graph().nodes) +
                 held(graph().values) + held(outline_->steps) + held(outline_->allocations);
  for (const auto& partition : partitions_) total += partition->bytes();
  return total;
}

}  // namespace keel::core
