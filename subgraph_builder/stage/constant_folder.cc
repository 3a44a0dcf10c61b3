#include "subgraph_builder/stage/constant_folder.h"

#include <algorithm>
#include <vector>

#include "base/trace.h"
#include "subgraph_builder/ops/registry.h"
#include "subgraph_builder/ops/view.h"

namespace keel::core {
namespace {

// 2-bit weights grow 16 times as float32. What grows more, such as a broadcast, is cheaper to
// compute on each run than to keep, unless it is small.
constexpr size_t kLargestGrowth = 16;
constexpr size_t kAlwaysWorthFolding = size_t{4} << 20;
constexpr size_t kBaseBudget = size_t{256} << 20;
// A stage may fold this much whatever others hold, which is enough for its shapes.
constexpr size_t kNegligible = size_t{4} << 10;
// Shape arithmetic is not worth a cache entry, and is best known by its content.
constexpr size_t kLargestUncached = 256;

// Covers all that the outputs depend on. Attributes cannot be hashed, so the place in the file
// stands for them.
Digest recipe(const Graph& graph, const Node& node) {
  Digest digest = digest_of("fold", node.op, node.activation.min, node.activation.max);
  if (node.attributes != Attributes{}) {
    // The nodes that expand a composite's constants all have its origin.
    digest = digest.with(graph[node.outputs[0]].source);
    if (!node.origins.empty()) digest = digest.with(node.origins.front());
  }
  for (const ValueId id : node.inputs) {
    digest = digest.with(id == ValueId::kNone ? Digest{} : fingerprint(graph[id]));
  }
  for (const ValueId id : node.outputs) digest = digest.with(fingerprint(graph[id]));
  return digest;
}

bool is_cached(const Value& value) {
  return value.bytes() > kLargestUncached && value.type != DType::kString;
}

}  // namespace

bool derives_from_shape(const NodeView& node) {
  return std::ranges::any_of(node.node().inputs, [&](ValueId id) {
    if (id == ValueId::kNone) return false;
    const Value& input = node.graph()[id];
    return !input.is_constant() || input.constant->identity.is_transient();
  });
}

ConstantFolder::ConstantFolder(Evaluator evaluate, WeightCache& weights, const Options& options)
    : evaluate_(evaluate), weights_(weights), options_(options) {}

bool ConstantFolder::fold(Graph& graph, const Node& node) {
  const auto is_unknown = [&](ValueId id) {
    return id != ValueId::kNone && !graph[id].is_constant();
  };
  const bool has_unknown_input = std::ranges::any_of(node.inputs, is_unknown);
  if (has_unknown_input && definition_of(node).purity != Purity::kShapeOnly) return false;
  if (only_reshapes(NodeView(graph, node))) {
    Value& output = graph[node.outputs[0]];
    output.data = graph[node.inputs[0]].data;
    output.constant = graph[node.inputs[0]].constant;
    if (derives_from_shape({graph, node})) {
      Constant alias = *output.constant;
      alias.identity = alias.identity.as_transient();
      output.constant = std::make_shared<const Constant>(std::move(alias));
    }
    return true;
  }
  const auto fold_block = [this](Graph& block, const Node& wider) {
    return try_compute(block, wider);
  };
  if (options_.shares_table_slices && !has_unknown_input && node.outputs.size() == 1 &&
      is_cached(graph[node.outputs[0]]) && derives_from_shape({graph, node}) &&
      table_slices_.fold(graph, node, identify(graph, node), fold_block)) {
    return true;
  }
  return try_compute(graph, node);
}

bool ConstantFolder::try_compute(Graph& graph, const Node& node) {
  size_t read = 0;
  for (const ValueId id : node.inputs) {
    if (id != ValueId::kNone && graph[id].is_constant()) read += graph[id].bytes();
  }
  size_t written = 0;
  for (const ValueId id : node.outputs) written += graph[id].bytes();
  const bool is_worth_keeping = node.op == Op::EXPAND_SPARSE ||
                                written <= std::max(kAlwaysWorthFolding, kLargestGrowth * read);
  // Strings stay out of the cache, where no later stage would count them.
  const auto is_text = [&](ValueId id) { return graph[id].type == DType::kString; };
  if (written > kLargestUncached && std::ranges::any_of(node.outputs, is_text)) return false;
  if (!is_worth_keeping || !try_spend(written)) return false;
  compute(graph, node);
  return true;
}

Digest ConstantFolder::identify(const Graph& graph, const Node& node) const {
  const Digest digest = recipe(graph, node);
  return derives_from_shape({graph, node}) ? digest.with(options_.evaluator_settings).as_transient()
                                           : digest;
}

// What other stages and subgraphs hold counts too, or each could take a whole budget.
bool ConstantFolder::try_spend(size_t bytes) {
  if (!held_elsewhere_ && spent_ + bytes > kNegligible) held_elsewhere_ = weights_.usage().bytes;
  const size_t budget = kBaseBudget + 2 * kLargestGrowth * options_.file_bytes;
  if (held_elsewhere_.value_or(0) + spent_ + bytes > budget) return false;
  spent_ += bytes;
  return true;
}

void ConstantFolder::compute(Graph& graph, const Node& node) {
  const Digest base = identify(graph, node);
  const size_t count = node.outputs.size();
  if (count == 1 && base.is_transient() && is_cached(graph[node.outputs[0]])) {
    Value& only = graph[node.outputs[0]];
    const auto fill = [&](std::byte* data) { evaluate_({graph, node}, {&data, 1}); };
    only.set_constant(
        base, weights_.find_or_create(base, WeightCache::Kind::kFolded, only.bytes(), fill));
    return;
  }
  std::vector<Weights> found(count);
  for (size_t i = 0; i < count; ++i) {
    if (is_cached(graph[node.outputs[i]])) found[i] = weights_.find(base.with(i));
  }
  std::vector<Buffer> buffers;
  if (!std::ranges::all_of(found, [](const Weights& each) { return static_cast<bool>(each); })) {
    const TraceZone zone("weights", "fold");
    std::vector<std::byte*> outputs;
    for (const ValueId id : node.outputs)
      outputs.push_back(buffers.emplace_back(graph[id].bytes()).data());
    evaluate_({graph, node}, outputs);
  }
  for (size_t i = 0; i < count; ++i) {
    Value& output = graph[node.outputs[i]];
    const Digest identity = base.with(i);
    if (found[i]) {
      output.set_constant(identity, found[i]);
    } else if (is_cached(output)) {
      output.set_constant(
          identity, weights_.insert(identity, WeightCache::Kind::kFolded, std::move(buffers[i])));
    } else {
      Digest content = digest_of("content").with_bytes(buffers[i].data(), buffers[i].size());
      if (base.is_transient()) content = content.as_transient();
      output.set_constant(output.type == DType::kString ? identity : content,
                          Weights::adopt(std::move(buffers[i])));
    }
  }
}

}  // namespace keel::core
