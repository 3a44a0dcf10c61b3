// Following an axis, such as the positions of a sequence, through the operators of a graph.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/function_ref.h"
#include "base/small_vector.h"
#include "subgraph_builder/graph/node_view.h"
#include "subgraph_builder/ops/slicing.h"

namespace keel::core {

// One index of a tensor's elements, in a form that survives reshapes: element i has the index
// i / stride % length. It may be only a factor of a dimension, as in [batch * positions, width].
struct Axis {
  int64_t stride;
  int64_t length;  // At least 2.

  auto operator<=>(const Axis&) const = default;
  int64_t index_of(int64_t element) const { return element / stride % length; }
};

// Ascending, and without repeats.
using Axes = SmallVector<Axis, 2>;

bool contains(const Axes& axes, Axis axis);
void insert(Axes& axes, Axis axis);

struct AxisPlace {
  size_t dimension;
  int64_t step;  // Along that dimension, from one index of the axis to the next.
};

// Nothing unless the axis lies within one dimension.
std::optional<AxisPlace> locate(const Shape& shape, Axis axis);

// Where an axis of `result` lies in an operand that is broadcast to it, if that varies along it.
std::optional<Axis> axis_before_broadcast(const Shape& operand, const Shape& result, Axis axis);

// What a slice, or a GATHER of one constant index, copies from its first input.
std::optional<Box> copied_box(const NodeView& node);

// The axes along which a node computes each index of its output from that index of its inputs, and
// in the same way for all. An operator that is not known here has none.
class AxisLinks {
 public:
  explicit AxisLinks(const NodeView& node);

  // Where an axis of an input lies in the output. Nothing if the node mixes or selects along it.
  std::optional<Axis> forward(size_t input, Axis axis) const;
  // Where some axes of the output lie in an input, less those that it does not vary along. Nothing
  // unless the node treats their indices apart.
  std::optional<Axes> backward(size_t input, const Axes& axes) const;

  // Whether the output is a sum over this axis of the input, or of its product with another.
  bool is_summed(size_t input, Axis axis) const;
  // For such a product: the same axis in the other input.
  std::optional<Axis> summed_with(size_t input, Axis axis) const;

 private:
  static constexpr int64_t kUnlinked = -1;
  static constexpr int64_t kSummed = -2;

  // Shapes here are the ones that the operator thinks in, such as [rows, K] for a matrix product.
  struct Operand {
    Shape shape;
    Shape links;  // For each dimension: one of the output's, kUnlinked or kSummed.
  };

  void link();
  void link_broadcast(size_t input, const Shape& shape);
  void link_all_but(size_t input, const Shape& dimensions, int64_t instead = kUnlinked);
  void link_around_new_dimension(size_t input, size_t dimension);
  void link_where(FunctionRef<bool(size_t dimension)> is_linked);
  void link_rows(int64_t depth, int64_t channels);
  void link_batch_matmul();
  void link_gather();
  void link_reduction();
  bool can_cut_operands() const;

  NodeView node_;
  Shape output_;
  std::vector<Operand> inputs_;
};

}  // namespace keel::core
