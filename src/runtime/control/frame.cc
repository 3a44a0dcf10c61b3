#include "src/runtime/control/frame.h"

#include <algorithm>
#include <map>

#include "base/trace.h"
#include "src/planner/placement.h"
#include "src/runtime/control/executor.h"

namespace keel::core {

Frame::Frame(Executor& executor, const SourceGraph& source)
    : executor_(executor),
      source_(source),
      graph_(source_.graph),
      extra_outputs_(find_extra_outputs(executor, graph_)),
      liveness_(graph_, values_of(extra_outputs_),
                executor.resources().optimizations.enabled("dead-code")),
      cutter_(executor.resources().model.description(), graph_, liveness_),
      is_input_(graph_.values.size()) {
  for (const ValueId id : graph_.inputs) {
    inputs_.push_back(&slot(id));
    is_input_[index_of(id)] = true;
  }
  std::vector<uint32_t> writers(graph_.values.size(), UINT32_MAX);
  for (uint32_t n = 0; n < graph_.nodes.size(); ++n) {
    for (const ValueId id : graph_.nodes[n].outputs) writers[index_of(id)] = n;
  }
  for (const ValueId id : graph_.outputs) {
    outputs_.push_back(&value(id));
    output_writers_.push_back(writers[index_of(id)]);
  }
  shared_buffers_.reserve(inputs_.size());
}

// A tensor that is written twice, or lies in a composite used twice, is copied at its last value.
std::vector<Frame::ExtraOutput> Frame::find_extra_outputs(Executor& executor, const Graph& graph) {
  if (executor.extra_outputs().empty()) return {};
  std::unordered_map<FileTensor, ValueId> latest;
  for (const Slot& extra : executor.extra_outputs())
    latest.emplace(extra.value().source, ValueId::kNone);
  const auto consider = [&](ValueId id) {
    if (const auto found = latest.find(graph[id].source); found != latest.end()) found->second = id;
  };
  for (size_t i = 0; i < graph.values.size(); ++i) {
    if (graph.values[i].is_constant()) consider(static_cast<ValueId>(i));
  }
  std::ranges::for_each(graph.inputs, consider);
  for (const Node& node : graph.nodes) std::ranges::for_each(node.outputs, consider);
  std::vector<ExtraOutput> extras;
  for (Slot& extra : executor.extra_outputs()) {
    const ValueId id = latest[extra.value().source];
    if (id != ValueId::kNone) extras.push_back({id, &extra});
  }
  return extras;
}

std::vector<ValueId> Frame::values_of(const std::vector<ExtraOutput>& extras) {
  std::vector<ValueId> values(extras.size());
  std::ranges::transform(extras, values.begin(), &ExtraOutput::value);
  return values;
}

Slot& Frame::slot(ValueId id) { return slots_.try_emplace(id, graph_[id]).first->second; }

const Value& Frame::value(ValueId id) {
  return graph_[id].is_constant() ? graph_[id] : slot(id).value();
}

Slot* Frame::output_slot(size_t index) {
  const ValueId id = graph_.outputs[index];
  const bool is_computed = !graph_[id].is_constant() && !is_input_[index_of(id)];
  return is_computed ? &slot(id) : nullptr;
}

void Frame::rescue_shared_inputs(size_t begin, size_t end, const StagePlan* plan) {
  std::erase_if(shared_buffers_, [&](const SharedBuffer& shared) {
    const ValueId id = graph_.inputs[shared.input];
    Slot& input = *inputs_[shared.input];
    const size_t writer = output_writers_[shared.output];
    bool is_at_risk = false;
    if (writer >= begin && writer < end) {
      is_at_risk = plan == nullptr
                       ? liveness_.is_needed_from(id, begin)
                       : liveness_.is_needed_from(id, end) ||
                             !plan->can_share_buffer(input, *output_slot(shared.output));
    } else if (plan == nullptr && graph_.nodes[begin].op == Op::WHILE) {
      // A loop's results may lie in its operands.
      is_at_risk = std::ranges::count(graph_.nodes[begin].inputs, id) != 0;
    }
    if (is_at_risk) input.copy_from(input.value());
    return is_at_risk;
  });
}

void Frame::run() {
  const Resources& resources = executor_.resources();
  if (resources.recorder != nullptr) resources.recorder->cover(source_.subgraphs);
  for (size_t begin = 0;;) {
    StagePlan& plan = stage(begin);
    rescue_shared_inputs(begin, plan.end(), &plan);
    plan.run(resources);
    if (plan.end() == graph_.nodes.size()) break;
    begin = plan.end() + 1;
    rescue_shared_inputs(plan.end(), begin, nullptr);
    dynamic_step(plan.end()).run(executor_);
  }
  for (const ExtraOutput& extra : extra_outputs_) extra.copy->copy_from(value(extra.value));
}

bool Frame::prepare(Recorder* listener) {
  const Resources& resources = executor_.resources();
  if (listener != nullptr) listener->cover(source_.subgraphs);
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (Slot* output = output_slot(i)) output->clear(graph_[graph_.outputs[i]].shape);
  }
  for (size_t begin = 0;;) {
    StagePlan& plan = stage(begin);
    plan.bind(resources);
    if (listener != nullptr) listener->enter(plan.plan().outline());
    if (plan.end() == graph_.nodes.size()) break;
    DynamicStep& step = dynamic_step(plan.end());
    if (listener != nullptr) listener->enter(step.outline());
    // Models with variables begin by initialising them, which tells their shapes.
    if (graph_.nodes[plan.end()].op != Op::CALL_ONCE || !plan.is_self_contained()) return false;
    plan.run(resources);
    step.run(executor_);
    begin = plan.end() + 1;
  }
  for (const ExtraOutput& extra : extra_outputs_) extra.copy->clear(value(extra.value).shape);
  return true;
}

StagePlan& Frame::stage(size_t begin) {
  const bool is_profiled = executor_.resources().recorder != nullptr;
  const bool is_limited = limits_tokens(begin);
  PlanCache& plans = is_limited   ? limited_stages_[token_limit_]
                     : begin == 0 ? first_stage_
                                  : later_stages_[begin];
  StagePlan& plan = plans.find_or_create({executor_.call_path(), executor_.runs(), is_profiled},
                                         [&] { return plan_stage(begin); });
  // The graph allows no limit, so this is the plan for all tokens.
  if (is_limited && !can_limit_tokens_) std::swap(plans, first_stage_);
  return plan;
}

PaddingReport Frame::padding() {
  const StagePlan* plan = first_stage_.latest();
  if (plan == nullptr || !plan->fits()) plan = &stage(0);
  while (plan != nullptr && plan->padding() == nullptr) {
    const auto next = later_stages_.find(plan->end() + 1);
    plan = next != later_stages_.end() ? next->second.latest() : nullptr;
  }
  return plan != nullptr ? plan->padding()->report() : PaddingReport();
}

Slot* Frame::find_slot(Port port) {
  return port.source != ValueId::kNone ? &slot(port.source)
                                       : executor_.resources().state.variable(port.variable);
}

Stage Frame::cut_stage(size_t begin, size_t end, PortReader read_port,
                       std::vector<Weights>& shared_results) {
  const Resources& resources = executor_.resources();
  const auto evaluate = [&](const NodeView& node, std::span<std::byte* const> buffers) {
    if (!has_output_elements(node)) return;
    resources.interrupt.check();
    // What derives from a shape is computed for each new shape, so it needs the fastest kernel, and
    // its weights again. Anything else is computed once, and its inputs are not worth packing.
    const KernelRequest request = resources.request(node);
    if (derives_from_shape(node)) {
      run_once(choose_own_kernel(request), node, buffers, resources);
      return;
    }
    run_once(choose_plain_kernel(request), node, buffers, resources);
    for (size_t i = 0; i < node.input_count(); ++i) {
      if (node.has_input(i)) resources.model.release_pages(node.input(i));
    }
  };
  const Optimizations& optimizations = resources.optimizations;
  ConstantFolder folder(evaluate, resources.weights,
                        {.file_bytes = resources.model.sources().total_bytes(),
                         .evaluator_settings = executor_.settings_digest(),
                         .shares_table_slices = optimizations.enabled("table-slices")});
  Stage stage = cutter_.cut(begin, end, read_port,
                            optimizations.enabled("constant-folding") ? &folder : nullptr);
  shared_results = folder.take_shared_results();
  return stage;
}

// The slots would not do: a plan also serves calls that pass a constant where it takes an input.
Stage Frame::cut_again(size_t begin, size_t end, std::span<const Stage::Read> reads) {
  std::map<Port, const Value*> values;
  for (const Stage::Read& read : reads) values.emplace(read.port, &read.expected);
  std::vector<Weights> held_already;
  return cut_stage(begin, end, [&](Port port) { return values[port]; }, held_already);
}

bool Frame::keep_leading_tokens(Stage& stage) const {
  if (stage.end != graph_.nodes.size()) return false;
  std::vector<TokenInput> inputs;
  auto next = stage.graph.inputs.begin();
  for (const Stage::Read& read : stage.reads) {
    if (read.expected.is_constant()) continue;
    const auto found = std::ranges::find(token_inputs_, read.port.source, &TokenInput::value);
    if (found != token_inputs_.end()) inputs.push_back({*next, found->axis});
    ++next;
  }
  std::optional<Graph> shorter = leading_rows(stage.graph, inputs, token_limit_);
  if (shorter) stage.graph = std::move(*shorter);
  return shorter.has_value();
}

std::shared_ptr<StagePlan> Frame::plan_stage(size_t begin) {
  const TraceZone zone("plan", "plan");
  const Resources& resources = executor_.resources();
  const uint64_t start = read_ticks();
  const WeightCache::Batch batch(resources.weights);
  std::vector<Weights> shared_results;
  const auto read_port = [&](Port port) -> const Value* {
    const Slot* found = find_slot(port);
    const bool is_unassigned =
        port.source == ValueId::kNone && (found == nullptr || found->value().data == nullptr);
    return is_unassigned ? nullptr : &found->value();
  };
  Stage stage = cut_stage(begin, graph_.nodes.size(), read_port, shared_results);
  const auto cut = [this, begin, end = stage.end](std::span<const Stage::Read> reads) {
    return cut_again(begin, end, reads);
  };
  const bool is_limited = limits_tokens(begin);
  if (is_limited) can_limit_tokens_ = keep_leading_tokens(stage);
  auto skipper =
      is_limited ? nullptr
                 : PaddingSkipper::create(stage, stage.end == graph_.nodes.size(), cut, resources);
  auto plan = std::make_shared<StagePlan>(
      std::move(stage), std::move(shared_results), std::move(skipper),
      [&](Port port) { return find_slot(port); }, resources);
  if (resources.recorder != nullptr) resources.recorder->exclude_since(start);
  return plan;
}

DynamicStep& Frame::dynamic_step(size_t node) {
  if (const auto found = dynamic_steps_.find(node); found != dynamic_steps_.end())
    return found->second;
  const Node& source = graph_.nodes[node];
  std::vector<const Value*> inputs;
  std::vector<Slot*> outputs;
  for (const ValueId id : source.inputs)
    inputs.push_back(id == ValueId::kNone ? nullptr : &value(id));
  for (const ValueId id : source.outputs) outputs.push_back(&slot(id));
  return dynamic_steps_.try_emplace(node, source, std::move(inputs), std::move(outputs))
      .first->second;
}

void Frame::add_memory_usage(keel_memory_usage& usage) const {
  for (const auto& [id, held] : slots_) usage.tensor_bytes += held.owned_bytes();
  first_stage_.add_memory_usage(usage);
  for (const auto& [begin, plans] : later_stages_) plans.add_memory_usage(usage);
  for (const auto& [limit, plans] : limited_stages_) plans.add_memory_usage(usage);
}

}  // namespace keel::core
