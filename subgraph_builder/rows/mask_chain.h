// The operators that put a mask on attention's scores, between their product and the SOFTMAX.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "subgraph_builder/graph/use_def.h"
#include "subgraph_builder/rows/axis_links.h"

namespace keel::core {

// Each step is monotonic in the scores. So what the chain makes of the least and the greatest score
// bounds every logit, whatever form the mask has.
struct MaskChain {
  struct Step {
    uint32_t node;
    size_t scores_input;
  };

  ValueId scores = ValueId::kNone;  // What the walk back from the logits ended at.
  std::vector<Step> steps;          // In the order in which they run, without the reshapes.
  Shape scores_shape;               // As the steps with a mask see it.
  Shape mask_shape;                 // Of all their masks, broadcast together.
};

// `is_cheap` tells, by value, what is cheap to compute from the inputs, as a mask is. Nothing if no
// mask leads to `logits`.
std::optional<MaskChain> find_mask_chain(const Graph& graph, const UseDef& uses,
                                         const std::vector<bool>& is_cheap, ValueId logits);

// Whether the node's result may hold a mask's large numbers, and so exceed any bound on scores.
// `reads_masked` says that one of its inputs may.
bool may_be_masked(const NodeView& node, const std::vector<bool>& is_cheap, bool reads_masked);

// Chains with equal digests give the same bounds.
Digest digest_of_chain(const Graph& graph, const MaskChain& chain);

// Adds the chain's nodes again, for the greatest or else the least score. Returns their result,
// which has the mask's shape.
ValueId add_logit_bound(Graph& graph, const MaskChain& chain, bool is_for_greatest_score);

}  // namespace keel::core
