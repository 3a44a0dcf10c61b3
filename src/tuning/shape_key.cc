#include "src/tuning/shape_key.h"

#include <span>

#include "subgraph_builder/ops/registry.h"

namespace keel::core {
namespace {

constexpr size_t kMostListed = 8;

void list_operands(std::string& key, const Graph& graph, std::span<const ValueId> ids) {
  size_t count = 0;
  for (const ValueId id : ids) {
    if (id == ValueId::kNone || ++count > kMostListed) continue;
    const Value& value = graph[id];
    key += concat(count > 1 ? ", " : "", value.is_constant() ? "const " : "", value.type, "[");
    for (size_t axis = 0; axis < value.rank(); ++axis) {
      key += concat(axis > 0 ? "," : "", value.shape[axis]);
    }
    key += ']';
  }
  if (count > kMostListed) key += concat(", ", count - kMostListed, " more");
}

}  // namespace

std::string shape_key(const NodeView& node) {
  std::string key =
      node.op() == Op::FUSED ? node.attributes<FusedAttributes>().name : op_name(node.op());
  key += '(';
  list_operands(key, node.graph(), node.node().inputs);
  key += ") -> ";
  list_operands(key, node.graph(), node.node().outputs);
  return key;
}

}  // namespace keel::core
