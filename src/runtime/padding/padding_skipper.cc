#include "src/runtime/padding/padding_skipper.h"

#include <algorithm>
#include <utility>

#include "base/trace.h"
#include "subgraph_builder/graph/use_def.h"
#include "subgraph_builder/rows/padding_graphs.h"

namespace keel::core {
namespace {

// All the lengths that there are below 512 positions.
constexpr size_t kMostPlans = 24;

constexpr auto kPrefersNone = [](const NodeView& /*node*/) { return false; };

PassContext pass_context(const Resources& resources) {
  return {resources.optimizations, resources.weights, resources.target, kPrefersNone};
}

PaddingPermission find_permission(const Stage& stage, bool ends_subgraph, FileTensor mask) {
  PaddingPermission permission;
  for (const ValueId id : stage.graph.inputs) {
    if (mask != FileTensor::kNone && stage.graph[id].source == mask) permission.mask = id;
  }
  for (const Port& port : stage.writes)
    permission.is_a_result.push_back(ends_subgraph && port.source != ValueId::kNone);
  return permission;
}

// Only the stage's own plan has been asked whether it can write an output over an input.
bool updates_in_place(std::span<std::byte* const> inputs, std::span<std::byte* const> outputs) {
  return std::ranges::any_of(outputs, [&](const std::byte* output) {
    return output != nullptr && std::ranges::count(inputs, output) != 0;
  });
}

}  // namespace

std::unique_ptr<PaddingSkipper> PaddingSkipper::create(const Stage& stage, bool ends_subgraph,
                                                       Cutter cut, const Resources& resources) {
  if (!may_have_masked_attention(stage.graph)) return nullptr;
  const TraceZone zone("plan", "padding");
  auto skipper = std::make_unique<PaddingSkipper>();
  skipper->cut_ = std::move(cut);
  skipper->reads_ = stage.reads;
  skipper->permission_ = find_permission(stage, ends_subgraph, resources.padding_mask);
  skipper->node_count_ = stage.graph.nodes.size();
  skipper->may_shorten_ = resources.optimizations.enabled("padded-positions");
  const PassContext context = pass_context(resources);
  PaddingAnalysis analysis = analyze_padding(stage.graph, skipper->permission_, context);
  if (analysis.state == KEEL_PADDING_NONE) return nullptr;
  skipper->describe(analysis, resources.model.description());
  if (resources.padding_mask != FileTensor::kNone && analysis.state == KEEL_PADDING_NEEDS_OPTION) {
    skipper->report_.state = KEEL_PADDING_BLOCKED;
    skipper->report_.reason = "the attention's mask is not made directly from that input";
  }
  // An off switch changes no result, so padded rows are zeros even then.
  const bool has_work = skipper->may_shorten_ || !analysis.rules.padded_outputs.empty();
  if (analysis.state == KEEL_PADDING_SKIPPED && has_work) {
    Graph probe = probe_graph(analysis, context);
    skipper->prepare_probe(std::move(probe), resources);
    skipper->chooser_.emplace(std::move(analysis.rules));
    skipper->plans_.reserve(kMostPlans);
    skipper->buffers_.reserve(stage.graph.inputs.size() + 2 + stage.graph.outputs.size() +
                              skipper->probe_graph_.outputs.size());
  }
  return skipper;
}

void PaddingSkipper::describe(const PaddingAnalysis& analysis, const ModelDescription& model) {
  if (!may_shorten_) {
    report_.reason = "the optimization padded-positions is switched off";
    return;
  }
  report_ = {
      .state = analysis.state, .reason = analysis.reason, .positions = analysis.rules.positions};
  if (analysis.mask_input != ValueId::kNone)
    report_.mask = analysis.graph[analysis.mask_input].source;
  if (analysis.state != KEEL_PADDING_BLOCKED) return;
  if (analysis.obstacle) report_.obstacle = model.id_of(*analysis.obstacle);
  report_.reason =
      concat(analysis.obstacle ? model.describe_operator(report_.obstacle) : "an operator", " ",
             analysis.reason);
}

void PaddingSkipper::prepare_probe(Graph graph, const Resources& resources) {
  const UseDef uses(graph);
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    const ValueId id = graph.inputs[i];
    if (!uses.consumers(id).empty() || uses.is_output(id))
      probed_inputs_.push_back({i, std::vector<std::byte>(graph[id].bytes())});
  }
  probe_graph_ = std::move(graph);
  Resources unprofiled = resources;
  unprofiled.recorder = nullptr;
  probe_ = std::make_unique<Plan>(probe_graph_, std::vector<Origin>(), unprofiled);
}

// Inputs without padding all have the same mask, so they cost only this comparison.
void PaddingSkipper::choose_positions(std::span<std::byte* const> inputs,
                                      const Resources& resources) {
  const auto is_unchanged = [&](const ProbedInput& input) {
    // A string's bytes only point at its text.
    return probe_graph_[probe_graph_.inputs[input.index]].type != DType::kString &&
           std::equal(input.contents.begin(), input.contents.end(), inputs[input.index]);
  };
  if (count_ && std::ranges::all_of(probed_inputs_, is_unchanged)) return;
  count_.reset();
  const TraceZone zone("run", "masks");
  // A profile charges this time to the first step.
  Resources unprofiled = resources;
  unprofiled.recorder = nullptr;
  if (probe_->lost_partitions())
    probe_ = std::make_unique<Plan>(probe_graph_, std::vector<Origin>(), unprofiled);
  buffers_.assign(inputs.begin(), inputs.end());
  for (const Buffer& tensor : chooser_->tensors()) buffers_.push_back(tensor.data());
  probe_->bind(buffers_, resources.workspace);
  probe_->run(unprofiled);
  for (auto& [index, contents] : probed_inputs_)
    std::copy_n(inputs[index], contents.size(), contents.begin());
  count_ = chooser_->choose();
}

// Null if the stage is not cut as it was before, which the budget for folding can cause.
std::unique_ptr<Plan> PaddingSkipper::make_plan(const Resources& resources) const {
  const TraceZone zone("plan", "plan");
  Stage stage = cut_(reads_);
  if (stage.graph.nodes.size() != node_count_ || stage.reads.size() != reads_.size())
    return nullptr;
  Graph graph =
      short_graph(analyze_padding(std::move(stage.graph), permission_, pass_context(resources)),
                  count_.value_or(0));
  return std::make_unique<Plan>(std::move(graph), std::move(stage.folded), resources);
}

Plan* PaddingSkipper::find_plan(const Resources& resources) {
  std::erase_if(plans_,
                [](const ShortPlan& old) { return old.plan && old.plan->lost_partitions(); });
  auto found = std::ranges::find_if(plans_, [&](const ShortPlan& each) {
    return each.count == count_ && (!each.plan || each.plan->serves(resources.recorder != nullptr));
  });
  if (found == plans_.end()) {
    const uint64_t start = read_ticks();
    std::unique_ptr<Plan> plan = make_plan(resources);
    if (resources.recorder != nullptr) resources.recorder->exclude_since(start);
    if (plans_.size() == kMostPlans) plans_.pop_back();
    found = plans_.insert(plans_.end(), {count_.value_or(0), std::move(plan)});
  }
  std::rotate(plans_.begin(), found, found + 1);
  return plans_.front().plan.get();
}

void PaddingSkipper::run(Plan& whole, std::span<std::byte* const> buffers,
                         const Resources& resources) {
  report_.computed_positions = report_.positions;
  if (!chooser_) return whole.run(resources);
  const auto inputs = buffers.first(probe_graph_.inputs.size());
  const auto outputs = buffers.subspan(inputs.size());
  choose_positions(inputs, resources);
  const bool shortens =
      may_shorten_ && count_ != chooser_->positions() && !updates_in_place(inputs, outputs);
  if (Plan* plan = shortens ? find_plan(resources) : nullptr) {
    buffers_.assign(inputs.begin(), inputs.end());
    buffers_.insert(buffers_.end(), {chooser_->kept(), chooser_->places()});
    buffers_.insert(buffers_.end(), outputs.begin(), outputs.end());
    report_.computed_positions = plans_.front().count;
    plan->bind(buffers_, resources.workspace);
    plan->run(resources);
  } else {
    whole.bind(buffers, resources.workspace);  // The probe may have moved the arena.
    whole.run(resources);
  }
  chooser_->clear_padded_rows(outputs);
}

size_t PaddingSkipper::bytes() const {
  if (!chooser_) return 0;
  size_t total = chooser_->bytes() + probe_->bytes();
  for (const ProbedInput& input : probed_inputs_) total += input.contents.size();
  for (const ShortPlan& each : plans_) total += each.plan ? each.plan->bytes() : 0;
  return total;
}

}  // namespace keel::core
