// Operators that find elements by their values: TOPK_V2, UNIQUE and WHERE.
#pragma once

#include "subgraph_builder/ops/definition.h"

namespace keel::core {

inline constexpr TypeSet kOrderedTypes = kRealTypes | TypeSet{DType::kBool};

// Requires an integer type that can hold every position below `count`.
void require_position_type(const Value& positions, int64_t count);

void define_search_operators(OpTable& table);

}  // namespace keel::core
