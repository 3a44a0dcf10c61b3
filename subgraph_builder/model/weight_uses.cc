#include "subgraph_builder/model/weight_uses.h"

#include <algorithm>
#include <unordered_map>

#include "subgraph_builder/graph/node_view.h"

namespace keel::core {
namespace {

bool is_quantized_matrix(const Value& value) {
  return value.is_constant() && value.is_quantized() && value.rank() == 2 && value.shape[1] > 0;
}

// Equal for tensors of any subgraphs that could share a packed copy.
Digest key_of(const Value& matrix) {
  return matrix.constant->identity.with(matrix.type, matrix.shape[1],
                                        matrix.quantization->scales.digest());
}

}  // namespace

void note_weight_uses(Program& program) {
  std::unordered_map<Digest, int64_t, Digest::Hash> most_rows;
  for (const SourceGraph& source : program.subgraphs) {
    for (const Node& node : source.graph.nodes) {
      const NodeView view(source.graph, node);
      if (node.op != Op::FULLY_CONNECTED || !view.has_input(0) || !view.has_input(1) ||
          !is_quantized_matrix(view.input(1))) {
        continue;
      }
      int64_t& rows = most_rows[key_of(view.input(1))];
      rows = std::max({rows, int64_t{1}, view.input(0).elements() / view.input(1).shape[1]});
    }
  }
  if (most_rows.empty()) return;
  for (SourceGraph& source : program.subgraphs) {
    for (Value& value : source.graph.values) {
      if (!is_quantized_matrix(value)) continue;
      const auto found = most_rows.find(key_of(value));
      if (found == most_rows.end()) continue;
      Constant noted = *value.constant;
      noted.most_rows = found->second;
      value.constant = std::make_shared<const Constant>(std::move(noted));
    }
  }
}

}  // namespace keel::core
