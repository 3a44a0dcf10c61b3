// Exporters give attention a mask that they have converted, and copied for each head of a group.
// These find the mask as it was before, and let all layers share one look at it.
#pragma once

#include <optional>
#include <vector>

#include "src/kernels/attention/attention_pattern.h"

namespace keel::core::decoder {

struct TracedMask {
  ValueId value;
  MaskRule rule;
  // The pattern's rows may be those of several heads. Then each of its matrices is so many here.
  int64_t heads_per_matrix;
  StridedMatrices matrices;
  std::vector<Node*> passed;  // The nodes between it and the pattern.
};

// Nothing if the kernel cannot read the mask. With no mask, all its rows are one that is left out.
std::optional<TracedMask> trace_mask(const Neighbours& neighbours, const AttentionPattern& pattern);

// Adds a node that finds the kept keys of each mask that several attentions read.
void share_kept_keys(Graph& graph);

}  // namespace keel::core::decoder
