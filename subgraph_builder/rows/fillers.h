// What a short value is known to hold at the positions that are not needed. Attention's weights are
// zero at hidden keys, and so is a hidden state that has been multiplied by the mask.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "base/function_ref.h"
#include "subgraph_builder/rows/padding_analysis.h"

namespace keel::core {

struct Filler {
  Axis axis{};
  ValueId constant = ValueId::kNone;  // All its elements are the filler. None stands for zero.
  // What must be among the demands for this to hold. Null if that is so already.
  std::shared_ptr<const Demand> condition;
};

// A node with a short output.
struct FillerQuery {
  const NodeView& node;
  const AxisLinks& links;
  const Axes& short_axes;  // These two are the output's.
  std::optional<Axis> sequence;
  FunctionRef<std::optional<Filler>(size_t input)> filler_of;
  const std::vector<bool>& is_cheap;  // By value.
};

std::optional<Filler> derive_filler(const FillerQuery& query);

// A demand by a cheap input of a node, which has the positions at `axis`. `sequence` is the
// output's.
Demand demand_on_operand(Demand::Kind kind, const NodeView& node, const AxisLinks& links,
                         size_t input, Axis axis, std::optional<Axis> sequence);

}  // namespace keel::core
