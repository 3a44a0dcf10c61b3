// Computing only the first tokens of a step of a language model, whose other tokens are padding.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "subgraph_builder/rows/axis_links.h"

namespace keel::core {

struct TokenInput {
  ValueId value;
  Axis axis;
};

// The graph for the first `count` indices along the axes of those inputs. Its inputs and outputs
// keep their shapes, and it writes only so many positions of a cache. Nothing unless the tokens
// meet nowhere but in what DYNAMIC_UPDATE_SLICE writes, and no output has a row for each.
std::optional<Graph> leading_rows(const Graph& whole, std::span<const TokenInput> inputs,
                                  int64_t count);

}  // namespace keel::core
