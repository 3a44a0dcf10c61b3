#pragma once

#include <map>
#include <span>
#include <string>

#include "keel/keel.h"
#include "src/kernels/parameters.h"
#include "subgraph_builder/graph/node_view.h"

namespace keel::core {

using ParametersByShape = std::map<std::string, Parameters>;

// The parameters that one runner gives its kernels.
class ParameterTable {
 public:
  // Throws for an override that does not parse.
  explicit ParameterTable(ParametersByShape tuned, std::span<const keel_override> overrides = {});

  Parameters find(const NodeView& node) const;

 private:
  ParametersByShape by_shape_;
  Parameters for_others_;
};

}  // namespace keel::core
