#include "src/generate/cache_layout.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "subgraph_builder/ops/indexing.h"
#include "subgraph_builder/ops/matmul.h"

namespace keel::core {
namespace {

// The nodes of a signature that write and read its caches. Their shapes are not yet checked.
class CacheUsers {
 public:
  CacheUsers(const Model& model, const StepInterface& step)
      : signature_(*model.description().find_signature(step.key)),
        source_(model.program().subgraphs[signature_.subgraph]),
        readers_(source_.graph.values.size()) {
    for (size_t n = 0; n < graph().nodes.size(); ++n) {
      for (const ValueId id : graph().nodes[n].inputs) {
        if (id != ValueId::kNone) readers_[index_of(id)].push_back(n);
      }
    }
  }

  const SourceGraph& source() const { return source_; }
  const Graph& graph() const { return source_.graph; }
  const SmallVector<size_t, 2>& readers(ValueId id) const { return readers_[index_of(id)]; }

  // The node that updates the cache, if nothing else reads that, and only products read its result.
  std::optional<size_t> find_update(const StepInterface::Input& input) const {
    const auto cache = input.id;
    if (readers(cache).size() != 1 || std::ranges::count(graph().outputs, cache) != 0) return {};
    const Node& update = graph().nodes[readers(cache)[0]];
    if (update.op != Op::DYNAMIC_UPDATE_SLICE || update.inputs.size() != 3 ||
        update.outputs.size() != 1 || update.inputs[0] != cache ||
        std::ranges::count(update.inputs, ValueId::kNone) != 0) {
      return std::nullopt;
    }
    const ValueId result = update.outputs[0];
    const auto is_plain = [&](ValueId id) {
      return graph()[id].rank() == input.declared->rank() &&
             (!graph()[id].is_quantized() || graph()[id].is_per_tensor());
    };
    const auto multiplies_by_it = [&](size_t n) {
      const Node& node = graph().nodes[n];
      return node.op == Op::BATCH_MATMUL && node.inputs.size() == 2 && node.inputs[0] != result;
    };
    const auto is_own_output = [&](const keel_port& port) {
      return (port.name == std::string_view(input.name)) ==
             (static_cast<ValueId>(port.tensor) == result);
    };
    const bool holds = input.is_updated && is_plain(cache) && is_plain(update.inputs[1]) &&
                       is_plain(result) && std::ranges::all_of(readers(result), multiplies_by_it) &&
                       std::ranges::all_of(signature_.outputs, is_own_output);
    return holds ? std::optional(readers(cache)[0]) : std::nullopt;
  }

 private:
  const Signature& signature_;
  const SourceGraph& source_;
  std::vector<SmallVector<size_t, 2>> readers_;  // By value.
};

void swap_last_two(auto& sequence) { std::swap(sequence.back(), sequence[sequence.size() - 2]); }

// Appends the nodes that transpose an update and its start, and makes the node take those.
void transpose_update(Graph& graph, Node& update) {
  std::vector<int32_t> order(graph[update.inputs[0]].rank());
  std::iota(order.begin(), order.end(), 0);
  swap_last_two(order);
  const ValueId permutation =
      graph.add(small_constant(DType::kInt32, {std::ssize(order)}, order.data()));
  const auto permute = [&](Op op, ValueId& operand, Shape shape, Attributes attributes) {
    const ValueId result = graph.add(graph[operand].like(std::move(shape)));
    graph.nodes.push_back({.op = op,
                           .inputs = {std::exchange(operand, result), permutation},
                           .outputs = {result},
                           .origins = update.origins,
                           .attributes = std::move(attributes)});
  };
  Shape rows = graph[update.inputs[1]].shape;
  swap_last_two(rows);
  permute(Op::TRANSPOSE, update.inputs[1], rows, {});
  permute(Op::GATHER, update.inputs[2], {std::ssize(order)}, AxisAttributes{});
  swap_last_two(graph[update.inputs[0]].shape);
  swap_last_two(graph[update.outputs[0]].shape);
}

}  // namespace

void choose_cache_layout(const Model& model, LanguageInterface& interface) {
  for (StateTensor& tensor : interface.state) {
    const size_t rank = tensor.declared->rank();
    tensor.is_transposed = rank >= 2 && tensor.position_axis == rank - 1;
  }
  const auto consult = [&](const StepInterface& step) {
    const CacheUsers users(model, step);
    for (const StepInterface::Input& input : step.inputs) {
      if (input.role == InputRole::kState && !users.find_update(input))
        interface.state[input.state].is_transposed = false;
    }
  };
  consult(interface.decode);
  std::ranges::for_each(interface.prefills, consult);
}

std::unique_ptr<SourceGraph> graph_for_layout(const Model& model,
                                              const LanguageInterface& interface,
                                              const StepInterface& step) {
  if (std::ranges::none_of(interface.state, &StateTensor::is_transposed)) return nullptr;
  const CacheUsers users(model, step);
  auto source = std::make_unique<SourceGraph>(users.source());
  std::vector<Node> nodes = std::exchange(source->graph.nodes, {});
  std::vector<bool> is_update(nodes.size());
  for (const StepInterface::Input& input : step.inputs) {
    if (input.role != InputRole::kState || !interface.state[input.state].is_transposed) continue;
    const size_t update = users.find_update(input).value();
    is_update[update] = true;
    for (const size_t product : users.readers(nodes[update].outputs[0])) {
      auto attributes = NodeView(users.graph(), nodes[product]).attributes<BatchMatMulAttributes>();
      attributes.transpose_b = !attributes.transpose_b;
      nodes[product].attributes = attributes;
    }
  }
  const auto updates = static_cast<size_t>(std::ranges::count(is_update, true));
  source->graph.nodes.reserve(nodes.size() + 2 * updates);
  source->graph.values.reserve(source->graph.values.size() + 3 * updates);
  for (size_t n = 0; n < nodes.size(); ++n) {
    if (is_update[n]) transpose_update(source->graph, nodes[n]);
    source->graph.nodes.push_back(std::move(nodes[n]));
  }
  return source;
}

}  // namespace keel::core
