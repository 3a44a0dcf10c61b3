// A source graph runs as stages with dynamic nodes between them. A stage is the longest run of
// nodes whose shapes follow from the shapes that are known when it begins. Most models are one.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "subgraph_builder/graph/graph.h"
#include "subgraph_builder/model/description.h"
#include "subgraph_builder/stage/constant_folder.h"
#include "subgraph_builder/stage/liveness.h"

namespace keel::core {

// Where a value lives between stages: it is one of the source graph's, or else a variable.
struct Port {
  ValueId source = ValueId::kNone;
  int32_t variable = -1;

  auto operator<=>(const Port&) const = default;
};

struct Stage {
  struct Read {
    Port port;
    // The stage is valid for this shape and, if this is a constant, these contents.
    Value expected;
  };

  // Pure nodes with known shapes. Its inputs are the reads that are not constants, in their order.
  Graph graph;
  std::vector<Read> reads;
  std::vector<Port> writes;  // One for each of the graph's outputs.
  std::vector<Origin> folded;
  size_t end = 0;  // The source node that follows: a dynamic one, or none.
};

// What each port holds now. Null for a variable that does not exist or was never assigned.
using PortReader = FunctionRef<const Value*(Port)>;

// Cuts stages from one source graph. Each costs time in proportion to its own size.
class StageCutter {
 public:
  StageCutter(const ModelDescription& description, const Graph& source, const Liveness& liveness);

  // It ends at node `end` at the latest. `folder` may be null, for no folding.
  Stage cut(size_t begin, size_t end, PortReader read_port, ConstantFolder* folder);

 private:
  class Builder;

  const ModelDescription& description_;
  const Graph& source_;
  const Liveness& liveness_;
  std::vector<ValueId> mapped_;  // By source value. All kNone between cuts.
};

}  // namespace keel::core
