#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "base/function_ref.h"
#include "subgraph_builder/graph/node_view.h"
#include "subgraph_builder/stage/table_slices.h"
#include "weights/weight_cache.h"

namespace keel::core {

// Runs one node, whose inputs have their data, into the given buffers.
using Evaluator = FunctionRef<void(const NodeView& node, std::span<std::byte* const> outputs)>;

// Whether the node's results follow from the shape of a tensor that is no constant, so that each
// new shape may give new ones. As constants they have transient identities.
bool derives_from_shape(const NodeView& node);

// Computes nodes whose results are the same in every run. Results are shared through the cache.
class ConstantFolder {
 public:
  struct Options {
    // It fills the cache to no more than a fixed multiple of this, so a small file cannot exhaust
    // memory.
    size_t file_bytes;
    // Covers all that can change how the evaluator rounds a node that derives from a shape. It must
    // compute any other node in one way.
    Digest evaluator_settings;
    bool shares_table_slices;
  };

  ConstantFolder(Evaluator evaluate, WeightCache& weights, const Options& options);

  // Makes constants of the node's outputs, which have their shapes, if that is possible and pays.
  bool fold(Graph& graph, const Node& node);

  // Results that serve other shapes too. While the plan holds them, later plans find them.
  std::vector<Weights> take_shared_results() { return table_slices_.take_blocks(); }

 private:
  Digest identify(const Graph& graph, const Node& node) const;
  bool try_compute(Graph& graph, const Node& node);
  bool try_spend(size_t bytes);
  void compute(Graph& graph, const Node& node);

  Evaluator evaluate_;
  WeightCache& weights_;
  Options options_;
  size_t spent_ = 0;
  std::optional<size_t> held_elsewhere_;
  TableSlices table_slices_;
};

}  // namespace keel::core
