// Where no code can be generated, as on iOS, a region runs on the interpreter. That makes a pass
// over a tile for each primitive, and XNNPACK has one loop for some operators that take several.
#pragma once

#include "base/platform/target.h"
#include "subgraph_builder/graph/node_view.h"
#include "subgraph_builder/passes/optimizations.h"

namespace keel::core {

// Whether no code can be generated, and XNNPACK is modelled as the cheaper for the elementwise
// node.
bool xnnpack_beats_interpreter(const NodeView& node, const Target& target,
                               const Optimizations& optimizations);

// Whether regions will run as generated code.
bool generates_code(const Optimizations& optimizations);

}  // namespace keel::core
