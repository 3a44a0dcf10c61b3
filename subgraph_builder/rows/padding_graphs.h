// The graphs that a run takes when it skips padding.
#pragma once

#include <cstdint>

#include "subgraph_builder/rows/padding_analysis.h"

namespace keel::core {

// It has the inputs of the analyzed graph. Its outputs are the tensors of the demands as float32,
// in their order: two for attention, and one for any other.
Graph probe_graph(const PaddingAnalysis& analysis, const PassContext& context);

// The analyzed graph, with the same outputs, computed at `count` positions. It has two more inputs
// of int32: those positions in ascending order, and for each position its place among them, or
// `count` if it has none.
Graph short_graph(const PaddingAnalysis& analysis, int64_t count);

}  // namespace keel::core
