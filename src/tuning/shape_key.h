#pragma once

#include <string>

#include "subgraph_builder/graph/node_view.h"

namespace keel::core {

// Such as "ADD(float32[8,4], const float32[4]) -> float32[8,4]". Users store these, so the form
// must not change. Nodes that differ only in attributes share a key, and so their parameters.
std::string shape_key(const NodeView& node);

}  // namespace keel::core
