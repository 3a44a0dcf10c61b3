// A constant that depends on an input's length is often some rows of a table that does not, such as
// position embeddings. Such rows are not copied, and what is computed from them row by row is
// computed for a block of rows that similar lengths share.
#pragma once

#include <cstddef>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/function_ref.h"
#include "subgraph_builder/graph/node_view.h"

namespace keel::core {

class TableSlices {
 public:
  // Makes a constant of a node's output, or declines.
  using Fold = FunctionRef<bool(Graph&, const Node&)>;

  // The node's inputs are constants. If its one output is a part of a table, that becomes a
  // constant with this identity.
  bool fold(Graph& graph, const Node& node, const Digest& identity, Fold fold_block);

  // While a plan holds these, later plans find them.
  std::vector<Weights> take_blocks() { return std::move(blocks_); }

 private:
  struct Slice {
    Value table;
    size_t offset;  // In bytes.
  };

  const Slice* find(const Value& value) const;
  std::optional<Slice> as_copied_rows(const NodeView& node) const;
  std::optional<Slice> as_computed_rows(const NodeView& node, Fold fold_block);
  std::optional<Slice> as_start_of_range(const NodeView& node, Fold fold_block);
  std::optional<Slice> compute_block(const NodeView& node, std::vector<Value> inputs, size_t offset,
                                     Fold fold_block);

  std::unordered_map<Digest, Slice, Digest::Hash> slices_;  // By their identities.
  std::vector<Weights> blocks_;
};

}  // namespace keel::core
