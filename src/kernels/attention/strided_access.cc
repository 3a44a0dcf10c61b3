#include "src/kernels/attention/strided_access.h"

#include <algorithm>
#include <utility>

#include "subgraph_builder/ops/layout.h"
#include "subgraph_builder/ops/slicing.h"
#include "subgraph_builder/ops/view.h"

namespace keel::core {
namespace {

// From a result that has whole copies of the operand along each axis.
ElementMap tiling_map(const Shape& operand, const Shape& result) {
  const Shape strides = row_major_strides(operand);
  ElementMap map;
  for (size_t axis = 0; axis < operand.size(); ++axis) {
    map.shape.extend(Shape{result[axis] / operand[axis], operand[axis]});
    map.strides.extend(Shape{0, strides[axis]});
  }
  return map;
}

bool tiles_its_input(const NodeView& node) {
  const auto& inputs = node.node().inputs;
  const bool repeats =
      node.op() == Op::TILE || (node.op() == Op::CONCATENATION && node.activation().is_identity() &&
                                std::ranges::count(inputs, inputs[0]) == std::ssize(inputs));
  return repeats && node.output().elements() != 0 && same_encoding(node.input(0), node.output());
}

// Each matrix becomes `parts` of them, `step` apart.
StridedMatrices multiply_matrices(const StridedMatrices& m, int64_t parts, int64_t rows,
                                  int64_t step) {
  StridedMatrices result{rows, m.columns, m.row_stride, m.column_stride};
  for (const int64_t offset : m.offsets) {
    for (int64_t part = 0; part < parts; ++part) result.offsets.push_back(offset + part * step);
  }
  return result;
}

}  // namespace

ElementMap broadcast_map(const Shape& operand, const Shape& shape) {
  ElementMap map{shape, Shape(shape.size())};
  const Shape strides = row_major_strides(operand);
  for (size_t i = 0; i < operand.size(); ++i) {
    if (operand[i] != 1) map.strides[shape.size() - operand.size() + i] = strides[i];
  }
  return map;
}

std::optional<ElementMap> source_map(const NodeView& node) {
  if (node.op() == Op::VIEW) {
    return ElementMap{{node.output().elements()}, {1}, node.attributes<ViewAttributes>().offset};
  }
  if (node.op() == Op::BROADCAST_TO) return broadcast_map(node.input(0).shape, node.output().shape);
  if (tiles_its_input(node)) return tiling_map(node.input(0).shape, node.output().shape);
  ElementMap map;
  if (node.op() == Op::TRANSPOSE) {
    const Shape strides = row_major_strides(node.input(0).shape);
    map.shape = node.output().shape;
    for (const int64_t axis : transpose_permutation(node)) map.strides.push_back(strides[axis]);
    return map;
  }
  if (node.op() != Op::SLICE && node.op() != Op::STRIDED_SLICE) return std::nullopt;
  const auto boxes = sliced_boxes(node);
  if (!boxes) return std::nullopt;
  const Box& box = boxes->front();
  map = {box.size, row_major_strides(node.input(0).shape)};
  for (size_t axis = 0; axis < box.size.size(); ++axis) {
    if (box.step[axis] < 1) return std::nullopt;
    map.offset += box.begin[axis] * map.strides[axis];
    map.strides[axis] *= box.size[axis] == 1 ? 1 : box.step[axis];
  }
  return map;
}

ElementMap destination_map(const NodeView& transpose) {
  const Shape permutation = transpose_permutation(transpose);
  const Shape strides = row_major_strides(transpose.output().shape);
  ElementMap map{transpose.input(0).shape, Shape(strides.size())};
  for (size_t i = 0; i < strides.size(); ++i) map.strides[permutation[i]] = strides[i];
  return map;
}

StridedMatrices transposed(StridedMatrices matrices) {
  std::swap(matrices.rows, matrices.columns);
  std::swap(matrices.row_stride, matrices.column_stride);
  return matrices;
}

StridedMatrices split_rows(const StridedMatrices& matrices, int64_t parts) {
  const int64_t rows = matrices.rows / parts;
  return multiply_matrices(matrices, parts, rows, rows * matrices.row_stride);
}

StridedMatrices repeat_each(const StridedMatrices& matrices, int64_t copies) {
  return multiply_matrices(matrices, copies, matrices.rows, 0);
}

std::optional<StridedMatrices> remap(const StridedMatrices& matrices, const ElementMap& map) {
  const Shape dense = row_major_strides(map.shape);
  const auto digit = [&](int64_t position, size_t axis) {
    return position / dense[axis] % map.shape[axis];
  };
  // A position is a number whose digits are the indices. Strides carry over to the other tensor if
  // walking a matrix never carries from one digit into the next.
  const int64_t row_step = matrices.rows > 1 ? matrices.row_stride : 0;
  const int64_t column_step = matrices.columns > 1 ? matrices.column_stride : 0;
  StridedMatrices result{matrices.rows, matrices.columns, 0, 0,
                         std::vector<int64_t>(matrices.offsets.size(), map.offset)};
  for (size_t axis = 0; axis < map.shape.size(); ++axis) {
    const int64_t reach = (matrices.rows - 1) * digit(row_step, axis) +
                          (matrices.columns - 1) * digit(column_step, axis);
    result.row_stride += digit(row_step, axis) * map.strides[axis];
    result.column_stride += digit(column_step, axis) * map.strides[axis];
    for (size_t i = 0; i < result.offsets.size(); ++i) {
      const int64_t first = digit(matrices.offsets[i], axis);
      if (first + reach >= map.shape[axis]) return std::nullopt;
      result.offsets[i] += first * map.strides[axis];
    }
  }
  return result;
}

}  // namespace keel::core
