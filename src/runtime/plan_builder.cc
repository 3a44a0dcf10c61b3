#include "src/runtime/plan_builder.h"

#include <algorithm>
#include <cassert>

#include "base/platform/fork.h"
#include "base/sanitizer.h"
#include "base/trace.h"
#include "src/planner/memory_planner.h"
#include "src/planner/operand_fence.h"
#include "src/planner/pipeline.h"
#include "src/planner/placement.h"
#include "src/runtime/prepacking.h"
#include "subgraph_builder/ops/registry.h"
#include "subgraph_builder/ops/view.h"

namespace keel::core {
namespace {

// Each output gets a buffer of its own, so one that is also an input or another output is copied.
void separate_outputs(Graph& graph) {
  std::vector<bool> taken(graph.values.size());
  for (const ValueId id : graph.inputs) taken[index_of(id)] = true;
  for (ValueId& id : graph.outputs) {
    if (!taken[index_of(id)] || graph[id].is_constant()) {
      taken[index_of(id)] = true;
      continue;
    }
    const ValueId copy = graph.add(graph[id].like(graph[id].shape));
    graph.nodes.push_back(make_view(std::exchange(id, copy), copy));
  }
}

// A plan keeps its graph for profiles, so it should not keep what the passes made unused.
void drop_unused_values(Graph& graph) {
  std::vector<ValueId> renamed(graph.values.size(), ValueId::kNone);
  const auto for_each_reference = [&](auto visit) {
    const auto visit_all = [&](auto& ids) {
      for (ValueId& id : ids) {
        if (id != ValueId::kNone) visit(id);
      }
    };
    visit_all(graph.inputs);
    visit_all(graph.outputs);
    for (Node& node : graph.nodes) {
      visit_all(node.inputs);
      visit_all(node.outputs);
    }
  };
  for_each_reference([&](ValueId id) { renamed[index_of(id)] = id; });
  size_t count = 0;
  for (size_t i = 0; i < renamed.size(); ++i) {
    if (renamed[i] == ValueId::kNone) continue;
    if (count != i) graph.values[count] = std::move(graph.values[i]);
    renamed[i] = static_cast<ValueId>(count++);
  }
  for_each_reference([&](ValueId& id) { id = renamed[index_of(id)]; });
  graph.values.resize(count);
  if (count < graph.values.capacity() / 2) graph.values.shrink_to_fit();
  if (graph.nodes.size() < graph.nodes.capacity() / 2) graph.nodes.shrink_to_fit();
}

Graph& optimized(Graph& graph, const Resources& resources) {
  optimize(graph, resources.target, resources.optimizations, resources.weights);
  separate_outputs(graph);
  drop_unused_values(graph);
  return graph;
}

bool allows_xnn_float16(const Resources& resources) {
  return resources.optimizations.precision() == KEEL_PRECISION_FLOAT16 &&
         resources.target.has(Feature::kNeonFp16);
}

LoweringOptions lowering_options(const Target& target, const Optimizations& optimizations) {
  const int64_t narrow_tile = target.has(Feature::kAvx) ? 16 : 8;
  const int64_t tile_channels = target.has(Feature::kAvx512) ? 32 : narrow_tile;
  // The other half of the cache is for the rows that pass the weights.
  return {.most_filter_bytes = optimizations.enabled("xnnpack-pieces") ? target.l2_bytes / 2 : 0,
          .tile_channels = optimizations.enabled("xnnpack-pixels") ? tile_channels : 0,
          .lengthens_rows = optimizations.enabled("xnnpack-rows")};
}

// XNNPACK gives all of a runtime's operators the same pool, so the large ones must gain more than
// the dispatch of the small ones costs. Those after the first count half: the workers are awake.
bool is_worth_threads(std::span<const XnnMember> members, const ThreadPool& threads) {
  double work = 0;
  for (const XnnMember& member : members) {
    // XNNPACK cuts work more finely than our kernels, so a dispatch takes twice as much to repay.
    work += (static_cast<double>(count_flops(member.node)) / 2) +
            static_cast<double>(member.node.output().bytes());
  }
  const double dispatches = static_cast<double>(members.size() + 1) / 2;
  return threads.is_worth_threads(work / dispatches);
}

}  // namespace

PlanBuilder::PlanBuilder(Plan& plan, const Resources& resources)
    : plan_(plan),
      outline_(*plan.outline_),
      graph_(optimized(outline_.graph, resources)),
      resources_(resources),
      storage_(graph_, resources.optimizations.enabled("views")),
      partitioner_(graph_, storage_, allows_xnn_float16(resources)),
      lowering_(lowering_options(resources.target, resources.optimizations)) {}

void PlanBuilder::build() {
  plan_.splits_partitions_ = resources_.recorder != nullptr;
  readers_.resize(graph_.values.size());
  for (const ValueId id : graph_.outputs) ++readers_[index_of(id)];
  for (const Node& node : graph_.nodes) {
    for (const ValueId id : node.inputs) {
      if (id != ValueId::kNone) ++readers_[index_of(id)];
    }
  }
  {
    const TraceZone zone("plan", "kernels");
    for (uint32_t n = 0; n < graph_.nodes.size(); ++n) {
      if (storage_.is_elided(n) || !has_output_elements({graph_, graph_.nodes[n]})) continue;
      resources_.interrupt.check();
      try {
        add_step(n);
      } catch (const Error& error) {
        resources_.model.description().blame(graph_.nodes[n], error);
      }
    }
    close_partition(needs_.size());
  }
  lay_out_memory();
  for (size_t i = 0; kHasAddressSanitizer && i < needs_.size(); ++i) {
    if (needs_[i].is_in_whole_partition) continue;
    Plan::Step& step = plan_.steps_[i];
    step.run = fence_operands(std::move(step.run), {graph_, graph_.nodes[outline_.steps[i].node]},
                              {plan_.arena_bytes_, step.scratch_offset, needs_[i].scratch_bytes});
  }
  std::erase_if(plan_.steps_, [](const Plan::Step& step) { return !step.run; });
}

void PlanBuilder::add_step(uint32_t node) {
  const NodeView view(graph_, graph_.nodes[node]);
  // A kernel's tables grow with its output, and are made before the arena is laid out.
  for (size_t i = 0; i < view.output_count(); ++i)
    resources_.require_memory(view.output(i).bytes());
  const Parameters parameters = resources_.parameters.find(view);
  const size_t step = plan_.steps_.size();
  plan_.steps_.push_back({.first_operand = operand_count_,
                          .input_count = static_cast<uint32_t>(view.input_count()),
                          .described = static_cast<uint32_t>(step)});
  outline_.steps.push_back({.node = node, .flops = count_flops(view), .parameters = parameters});
  needs_.emplace_back();
  operand_count_ += static_cast<uint32_t>(view.input_count() + view.output_count());

  KernelChoice choice = choose_kernel(resources_.request(view, parameters));
  StepOutline& described = outline_.steps[step];
  described.reason = choice.reason;
  described.tunable = choice.tunable;
  if (choice.kernel) {
    close_partition(step);
    set_kernel(step, std::move(choice.kernel));
    return;
  }
  const Partitioner::Candidate candidate{node, plan_.steps_[step].first_operand, described.flops,
                                         is_held_to_one_thread(parameters)};
  if (!partitioner_.has_room_for(candidate)) close_partition(step);
  partitioner_.add(candidate);
}

void PlanBuilder::set_kernel(size_t step, Kernel kernel) {
  StepOutline& described = outline_.steps[step];
  described.kernel = kernel.name;
  described.backend = kernel.backend;
  plan_.steps_[step].run = std::move(kernel.run);
  needs_[step] = {kernel.scratch_bytes, kernel.overwritable_inputs};
  release_packed_constants(graph_.nodes[described.node], kernel.packed_inputs);
}

void PlanBuilder::close_partition(size_t end_step) {
  const Partitioner::Partition partition = partitioner_.close();
  const std::span<const XnnMember> members = partition.members;
  if (members.empty()) return;
  resources_.require_memory(partition.inner_bytes);
  const platform::ForkBlocker blocker;
  if (resources_.optimizations.enabled("prepacking"))
    prepack_for_xnnpack(members, lowering_, resources_);
  const size_t first_step = end_step - members.size();
  for (size_t step = first_step; step < end_step; ++step)
    outline_.steps[step].partition = partition_count_;
  ++partition_count_;
  const bool is_parallel =
      !partition.is_held_to_one_thread && is_worth_threads(members, resources_.threads);
  const bool is_long = members.size() > 1 && resources_.optimizations.enabled("xnnpack-subgraphs");
  plan_.has_long_partitions_ |= is_long;
  if (is_long && !plan_.splits_partitions_ && try_build(members, first_step, is_parallel)) {
    for (size_t step = first_step; step < end_step; ++step)
      needs_[step] = {.is_in_whole_partition = true};
    place_outer_operands(partition);
    return;
  }
  for (size_t i = 0; i < members.size(); ++i) {
    const XnnMember alone = members[i].alone();
    if (try_build({&alone, 1}, first_step + i, is_parallel)) continue;
    outline_.steps[first_step + i].partition = -1;
    outline_.steps[first_step + i].reason = "XNNPACK failed to build it";
    set_kernel(first_step + i, choose_own_kernel(resources_.request(alone.node)));
  }
}

bool PlanBuilder::try_build(std::span<const XnnMember> members, size_t first_step,
                            bool is_parallel) {
  auto built = XnnPartition::build(
      members, {resources_.workspace.xnnpack(), resources_.weights,
                is_parallel ? resources_.threads.handle() : nullptr, lowering_});
  resources_.workspace.measure();
  if (built == nullptr) return false;
  XnnPartition* partition = plan_.partitions_.emplace_back(std::move(built)).get();
  for (size_t i = 0; i < members.size(); ++i) {
    const XnnPartition::Traits traits = partition->traits(i);
    set_kernel(first_step + i, {.name = op_name(members[i].node.op()),
                                .backend = "xnnpack",
                                .packed_inputs = traits.packed_inputs,
                                .overwritable_inputs = traits.overwritable_inputs});
  }
  plan_.steps_[first_step].run = [partition, is_parallel](const KernelCall& call) {
    if (is_parallel) call.threads.wake();
    partition->run();
  };
  return true;
}

// The arena has no room for inner values, and keeps all other operands throughout the partition.
void PlanBuilder::place_outer_operands(const Partitioner::Partition& partition) {
  const Storage::Lifetime throughout{partition.first_node, partition.last_node};
  for (const XnnMember& member : partition.members) {
    const Node& node = member.node.node();
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] != ValueId::kNone && member.source(i) == ValueId::kNone)
        storage_.hold(node.inputs[i], throughout);
    }
    if (member.has_inner_output) {
      storage_.withdraw(node.outputs[0]);
    } else {
      storage_.hold(node.outputs[0], throughout);
    }
  }
  most_inner_bytes_ = std::max(most_inner_bytes_, partition.inner_bytes);
}

// Frees a constant once every node that reads it has packed it. This keeps the peak low, since few
// weights are then in memory in both forms at once.
void PlanBuilder::release_packed_constants(const Node& node, uint64_t packed_inputs) {
  constexpr size_t kLargeBytes = size_t{4} << 20;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] == ValueId::kNone || !graph_[node.inputs[i]].is_constant()) continue;
    Value& value = graph_[node.inputs[i]];
    const bool is_packed = (packed_inputs & input_bit(i)) != 0;
    const bool has_more_readers = is_packed && --readers_[index_of(node.inputs[i])] != 0;
    // Later readers of a large one, such as tied embeddings, will most likely share this copy.
    if (has_more_readers && value.bytes() < kLargeBytes) continue;
    // A kernel may pack a constant and yet keep it for rare cases. Its pages come back if needed.
    // Those of a table that a shape sliced would, for the next shape.
    if (!value.constant->identity.is_transient()) resources_.model.release_pages(value);
    if (is_packed && !has_more_readers) value.set_constant(value.constant->identity, {});
  }
}

void PlanBuilder::lay_out_memory() {
  const TraceZone zone("plan", "memory");
  if (resources_.optimizations.enabled("in-place")) {
    for (size_t i = 0; i < needs_.size(); ++i) {
      storage_.try_in_place(outline_.steps[i].node, needs_[i].overwritable_inputs);
    }
  }
  std::vector<ArenaBuffer> buffers;
  std::vector<ValueId> owners;
  for (size_t i = 0; i < graph_.values.size(); ++i) {
    const auto id = static_cast<ValueId>(i);
    const Storage::Lifetime lifetime = storage_.lifetime(id);
    if (!lifetime.is_used() || storage_.is_pinned(id)) continue;
    buffers.push_back({graph_[id].bytes(), lifetime.first, lifetime.last});
    owners.push_back(id);
  }
  for (size_t i = 0; i < needs_.size(); ++i) {
    const uint32_t node = outline_.steps[i].node;
    if (needs_[i].scratch_bytes != 0) buffers.push_back({needs_[i].scratch_bytes, node, node});
  }
  plan_.arena_bytes_ = std::max(plan_arena(buffers), kAlignment);
  assert(!has_overlap(buffers));
  size_t needed = plan_.arena_bytes_ + most_inner_bytes_;
  for (const ValueId id : graph_.outputs) needed += graph_[id].bytes();
  resources_.require_memory(needed);

  std::vector<Plan::Location> roots(graph_.values.size());
  outline_.allocations.reserve(buffers.size());
  for (size_t i = 0; i < buffers.size(); ++i) {
    const ArenaBuffer& buffer = buffers[i];
    const bool is_tensor = i < owners.size();
    if (is_tensor) roots[index_of(owners[i])] = {Plan::kArena, buffer.offset};
    outline_.allocations.push_back({is_tensor ? graph_[owners[i]].source : FileTensor::kNone,
                                    buffer.first, buffer.last, buffer.offset, buffer.bytes});
  }
  for (size_t i = 0, next = owners.size(); i < needs_.size(); ++i) {
    if (needs_[i].scratch_bytes != 0) plan_.steps_[i].scratch_offset = buffers[next++].offset;
  }
  uint32_t base = Plan::kFirstBuffer;
  for (const ValueId id : graph_.inputs) roots[index_of(id)] = {base++, 0};
  for (const ValueId id : graph_.outputs) roots[index_of(id)] = {base++, 0};
  for (size_t i = 0; i < graph_.values.size(); ++i) {
    const Value& value = graph_.values[i];
    if (value.is_constant()) roots[i] = {Plan::kAbsolute, reinterpret_cast<uintptr_t>(value.data)};
  }
  plan_.bases_.resize(base);
  locate_operands(roots);
  find_last_reads_and_first_writes();
}

void PlanBuilder::find_last_reads_and_first_writes() {
  using Moment = Plan::Moment;
  // XNNPACK may remember that two operands once had one address.
  const auto overwritable = [&](uint32_t node) -> uint64_t {
    const auto step = std::ranges::lower_bound(outline_.steps, node, {}, &StepOutline::node);
    if (step == outline_.steps.end() || step->node != node || step->partition >= 0) return 0;
    return needs_[step - outline_.steps.begin()].overwritable_inputs;
  };
  for (const ValueId id : graph_.inputs) {
    const Storage::Lifetime life = storage_.lifetime(id);
    Moment& read = plan_.last_reads_.emplace_back();
    if (!life.is_used()) continue;
    const bool is_overwritable = storage_.can_replace(life.last, overwritable(life.last), id);
    read = {life.last, is_overwritable ? Moment::kStart : Moment::kReadsOtherInputs};
  }
  for (const ValueId id : graph_.outputs) {
    const Storage::Lifetime life = storage_.lifetime(id);
    Moment& write = plan_.first_writes_.emplace_back();
    if (!life.is_used() || graph_[id].is_constant()) continue;
    const Storage::Place first = storage_.place(graph_.nodes[life.first].outputs[0]);
    const bool is_alone = first.root == id && first.offset == 0 &&
                          graph_[graph_.nodes[life.first].outputs[0]].bytes() == graph_[id].bytes();
    write = {life.first, is_alone ? Moment::kWritesOwnOutput : Moment::kStart};
  }
}

void PlanBuilder::locate_operands(const std::vector<Plan::Location>& roots) {
  const auto locate = [&](ValueId id) {
    Plan::Location location{Plan::kAbsolute, 0};
    if (id != ValueId::kNone) {
      const Storage::Place place = storage_.place(id);
      location = roots[index_of(place.root)];
      location.offset += place.offset;
    }
    plan_.locations_.push_back(location);
  };
  plan_.locations_.reserve(operand_count_);
  for (const StepOutline& step : outline_.steps) {
    std::ranges::for_each(graph_.nodes[step.node].inputs, locate);
    std::ranges::for_each(graph_.nodes[step.node].outputs, locate);
  }
  plan_.operands_.resize(operand_count_);
}

}  // namespace keel::core
