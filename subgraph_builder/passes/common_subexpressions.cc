#include "subgraph_builder/passes/common_subexpressions.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <vector>

#include "subgraph_builder/ops/view.h"

namespace keel::core {
namespace {

constexpr uint32_t kEmpty = UINT32_MAX;
// Converters write a scalar or a few axes again for each use, so those are compared by content.
constexpr size_t kLargestCompared = 32;
// Nodes that differ only in their attributes hash alike. Giving up keeps the pass linear.
constexpr size_t kMostProbes = 32;

uint64_t mix(uint64_t hash, uint64_t part) {
  hash = (hash ^ part) * 0x9E3779B97F4A7C15;
  return hash ^ (hash >> 32);
}

uint64_t hash_operand(const Graph& graph, ValueId id) {
  if (id == ValueId::kNone || !graph[id].is_constant()) return index_of(id);
  const size_t bytes = graph[id].bytes();
  if (bytes > kLargestCompared) return graph[id].constant->identity.low;
  uint64_t hash = 0;
  for (size_t at = 0; at < bytes; at += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, graph[id].data + at, std::min(sizeof(word), bytes - at));
    hash = mix(hash, word);
  }
  return hash;
}

uint64_t hash_node(const Graph& graph, const Node& node) {
  uint64_t hash = static_cast<uint64_t>(node.op);
  if (const auto* view = node.attributes.find<ViewAttributes>()) hash = mix(hash, view->offset);
  for (const ValueId id : node.inputs) hash = mix(hash, hash_operand(graph, id));
  return hash;
}

bool is_alike(const Value& a, const Value& b) { return a.shape == b.shape && same_encoding(a, b); }

bool same_operand(const Graph& graph, ValueId first, ValueId second) {
  if (first == second) return true;
  if (first == ValueId::kNone || second == ValueId::kNone) return false;
  const Value& a = graph[first];
  const Value& b = graph[second];
  if (!a.is_constant() || !b.is_constant() || !is_alike(a, b)) return false;
  return a.constant->identity == b.constant->identity ||
         (a.bytes() <= kLargestCompared && std::memcmp(a.data, b.data, a.bytes()) == 0);
}

bool same_computation(const Graph& graph, const Node& a, const Node& b) {
  return a.op == b.op && a.activation == b.activation &&
         std::ranges::equal(a.inputs, b.inputs,
                            [&](ValueId x, ValueId y) { return same_operand(graph, x, y); }) &&
         std::ranges::equal(a.outputs, b.outputs,
                            [&](ValueId x, ValueId y) { return is_alike(graph[x], graph[y]); }) &&
         a.attributes == b.attributes;
}

}  // namespace

void merge_common_subexpressions(Graph& graph, const PassContext& /*context*/) {
  std::vector<ValueId> replacement(graph.values.size(), ValueId::kNone);
  const auto replace = [&](ValueId& id) {
    if (id != ValueId::kNone && replacement[index_of(id)] != ValueId::kNone)
      id = replacement[index_of(id)];
  };
  struct Entry {
    uint32_t node = kEmpty;
    uint32_t hash = 0;
  };
  std::vector<Entry> table(std::bit_ceil(2 * graph.nodes.size() + 1));
  for (uint32_t n = 0; n < graph.nodes.size(); ++n) {
    Node& node = graph.nodes[n];
    std::ranges::for_each(node.inputs, replace);
    const auto hash = static_cast<uint32_t>(hash_node(graph, node));
    for (size_t probe = 0; probe < kMostProbes; ++probe) {
      Entry& entry = table[(hash + probe) & (table.size() - 1)];
      if (entry.node == kEmpty) {
        entry = {n, hash};
        break;
      }
      const Node& earlier = graph.nodes[entry.node];
      if (entry.hash != hash || !same_computation(graph, earlier, node)) continue;
      for (size_t i = 0; i < node.outputs.size(); ++i)
        replacement[index_of(node.outputs[i])] = earlier.outputs[i];
      node.op = Op::REMOVED;
      break;
    }
  }
  std::ranges::for_each(graph.outputs, replace);
}

}  // namespace keel::core
