#pragma once

#include <cstdint>

#include "subgraph_builder/graph/dtype.h"

namespace keel::core {

// How a scatter or a window joins a new element to the one that it has. For booleans, a sum or a
// maximum is "or", and a product or a minimum is "and".
enum class Combiner : uint8_t { kReplace, kSum, kProduct, kMinimum, kMaximum };

inline constexpr TypeSet kCombinableTypes = kRealTypes | TypeSet{DType::kBool};

}  // namespace keel::core
