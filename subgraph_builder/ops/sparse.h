// Sparse constants. The reader gives each one an EXPAND_SPARSE node, whose input is the stored
// elements as a flat array, so every other operator sees dense data and DENSIFY is a plain copy.
#pragma once

#include "subgraph_builder/ops/definition.h"

namespace keel::tflite {
struct SparsityParameters;
}

namespace keel::core {

// The attributes of an EXPAND_SPARSE node. Throws unless every index lies inside `dense_shape` and
// the layout takes no more than `stored_elements`.
Attributes read_sparse_layout(const tflite::SparsityParameters& sparsity, const Shape& dense_shape,
                              int64_t stored_elements);

void define_sparse_operators(OpTable& table);

}  // namespace keel::core
