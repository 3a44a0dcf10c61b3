// Following matrices through the nodes that only move elements.
#pragma once

#include <optional>

#include "src/kernels/attention/fused_nodes.h"
#include "subgraph_builder/graph/node_view.h"

namespace keel::core {

// Element `index` of a dense tensor of `shape` is at `offset + sum(index * strides)` in another.
struct ElementMap {
  Shape shape;
  Shape strides;
  int64_t offset = 0;
};

// From a result of `shape` to an operand that is broadcast to it.
ElementMap broadcast_map(const Shape& operand, const Shape& shape);
// From the node's output to its input 0, if all that it does is to copy elements.
std::optional<ElementMap> source_map(const NodeView& node);
// From a TRANSPOSE's input to its output.
ElementMap destination_map(const NodeView& transpose);

inline bool has_contiguous_rows(const StridedMatrices& m) {
  return m.columns == 1 || m.column_stride == 1;
}
inline bool has_a_contiguous_axis(const StridedMatrices& m) {
  return has_contiguous_rows(m) || m.rows == 1 || m.row_stride == 1;
}

StridedMatrices transposed(StridedMatrices matrices);
// Cuts each matrix into so many of fewer rows. `parts` divides the rows.
StridedMatrices split_rows(const StridedMatrices& matrices, int64_t parts);
// Lists each matrix so many times.
StridedMatrices repeat_each(const StridedMatrices& matrices, int64_t copies);

// Where the matrices lie in the other tensor, if they still have strides there.
std::optional<StridedMatrices> remap(const StridedMatrices& matrices, const ElementMap& map);

}  // namespace keel::core
