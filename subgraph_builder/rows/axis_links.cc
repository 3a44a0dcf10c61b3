#include "subgraph_builder/rows/axis_links.h"

#include <algorithm>
#include <numeric>

#include "subgraph_builder/ops/convolution.h"
#include "subgraph_builder/ops/elementwise.h"
#include "subgraph_builder/ops/indexing.h"
#include "subgraph_builder/ops/layout.h"
#include "subgraph_builder/ops/matmul.h"
#include "subgraph_builder/ops/reduction.h"
#include "subgraph_builder/ops/view.h"

namespace keel::core {
namespace {

// Whether any of its elements make a tensor of the same encoding.
bool can_be_cut(const Value& value) {
  return (kRealTypes.contains(value.type) || value.type == DType::kBool) &&
         (!value.is_quantized() || value.is_per_tensor());
}

Axis axis_at(const Shape& shape, size_t dimension, int64_t step, int64_t length) {
  return {inner_size(shape, dimension) * step, length};
}

Shape from_zero(size_t count) {
  Shape numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

}  // namespace

bool contains(const Axes& axes, Axis axis) { return std::ranges::count(axes, axis) != 0; }

void insert(Axes& axes, Axis axis) {
  if (!contains(axes, axis))
    axes.insert_at(std::ranges::lower_bound(axes, axis) - axes.begin(), axis);
}

std::optional<AxisPlace> locate(const Shape& shape, Axis axis) {
  int64_t inner = 1;
  for (size_t dimension = shape.size(); dimension-- > 0 && inner != 0; inner *= shape[dimension]) {
    if (axis.stride % inner != 0) break;
    const int64_t step = axis.stride / inner;
    if (shape[dimension] != 0 && shape[dimension] % (step * axis.length) == 0)
      return AxisPlace{dimension, step};
  }
  return std::nullopt;
}

std::optional<Axis> axis_before_broadcast(const Shape& operand, const Shape& result, Axis axis) {
  const std::optional<AxisPlace> place = locate(result, axis);
  if (!place || result.size() - place->dimension > operand.size()) return std::nullopt;
  const size_t dimension = operand.size() - (result.size() - place->dimension);
  if (operand[dimension] == 1) return std::nullopt;
  return axis_at(operand, dimension, place->step, axis.length);
}

std::optional<Box> copied_box(const NodeView& node) {
  if (node.op() == Op::SLICE || node.op() == Op::STRIDED_SLICE) {
    Slice slice = slice_of(node);
    const bool is_forward = std::ranges::all_of(slice.box.step, [](int64_t s) { return s > 0; });
    if (!slice.open_starts.empty() || !is_forward || node.output().elements() == 0) return {};
    return std::move(slice.box);
  }
  if (node.op() != Op::GATHER || !node.input(1).is_constant() || node.input(1).elements() != 1 ||
      !same_encoding(node.input(0), node.output())) {
    return std::nullopt;
  }
  const Shape& shape = node.input(0).shape;
  const size_t dimension = normalize_axis(node.attributes<AxisAttributes>().axis, shape.size());
  Box box{Shape(shape.size(), 0), shape, Shape(shape.size(), 1)};
  box.begin[dimension] = node.integer(1);
  box.size[dimension] = 1;
  if (box.begin[dimension] < 0 || box.begin[dimension] >= shape[dimension]) return std::nullopt;
  return box;
}

AxisLinks::AxisLinks(const NodeView& node) : node_(node), inputs_(node.input_count()) {
  if (node.output_count() != 1 || node.output().elements() == 0 || has_empty_input(node)) return;
  output_ = node.output().shape;
  link();
  if (!can_cut_operands()) inputs_.assign(inputs_.size(), {});
}

void AxisLinks::link() {
  if (is_elementwise(node_.op())) {
    for (size_t i = 0; i < inputs_.size(); ++i)
      link_broadcast(i, broadcast_operand_shape(node_, i));
    return;
  }
  if (only_reshapes(node_)) {
    output_ = {node_.output().elements()};
    return link_broadcast(0, output_);
  }
  if (!node_.has_input(0)) return;
  const Shape& input = node_.input(0).shape;
  if (const std::optional<Box> box = copied_box(node_)) {
    output_ = box->size;
    return link_where([&](size_t d) { return input[d] == output_[d]; });
  }
  switch (node_.op()) {
    case Op::BROADCAST_TO: return link_broadcast(0, input);
    case Op::TILE:
      return link_where([&](size_t d) { return input[d] == output_[d] || input[d] == 1; });
    case Op::PAD:
    case Op::PADV2: return link_where([&](size_t d) { return input[d] == output_[d]; });
    case Op::SOFTMAX:
    case Op::LOG_SOFTMAX:
    case Op::L2_NORMALIZATION: return link_all_but(0, {std::ssize(input) - 1});
    case Op::CUMSUM:
      if (!node_.input(1).is_constant()) return;
      return link_all_but(0,
                          {static_cast<int64_t>(normalize_axis(node_.integer(1), input.size()))});
    case Op::TRANSPOSE: {
      inputs_[0] = {input, Shape(input.size())};
      const Shape permutation = transpose_permutation(node_);
      for (size_t d = 0; d < input.size(); ++d)
        inputs_[0].links[permutation[d]] = static_cast<int64_t>(d);
      return;
    }
    case Op::CONCATENATION:
    case Op::PACK: {
      const size_t joined = normalize_axis(node_.attributes<JoinAttributes>().axis, output_.size());
      for (size_t i = 0; i < inputs_.size(); ++i) {
        if (input.size() < output_.size()) {
          link_around_new_dimension(i, joined);
        } else {
          link_all_but(i, {static_cast<int64_t>(joined)});
        }
      }
      return;
    }
    case Op::ONE_HOT: return link_around_new_dimension(0, one_hot_axis(node_));
    case Op::GATHER:
    case Op::EMBEDDING_LOOKUP: return link_gather();
    case Op::BATCH_MATMUL: return link_batch_matmul();
    case Op::FULLY_CONNECTED: return link_rows(node_.input(1).shape[1], node_.input(1).shape[0]);
    case Op::CONV_2D: {
      // In XNNPACK, a dynamic-range convolution finds one scale for the whole of an image.
      const bool is_dynamic_range =
          kFloatTypes.contains(node_.input(0).type) && node_.input(1).is_quantized();
      if (is_dynamic_range || !is_pointwise(conv_geometry(node_))) return;
      return link_rows(input.back(), output_.back());
    }
    case Op::SUM:
    case Op::MEAN:
    case Op::REDUCE_MAX:
    case Op::REDUCE_MIN:
    case Op::REDUCE_PROD:
    case Op::REDUCE_ANY:
    case Op::REDUCE_ALL:
    case Op::ARG_MAX:
    case Op::ARG_MIN: return link_reduction();
    default: return;
  }
}

void AxisLinks::link_broadcast(size_t input, const Shape& shape) {
  inputs_[input] = {shape, from_zero(shape.size())};
  for (int64_t& link : inputs_[input].links) link += std::ssize(output_) - std::ssize(shape);
}

void AxisLinks::link_all_but(size_t input, const Shape& dimensions, int64_t instead) {
  link_broadcast(input, node_.input(input).shape);
  for (const int64_t dimension : dimensions) inputs_[input].links[dimension] = instead;
}

void AxisLinks::link_around_new_dimension(size_t input, size_t dimension) {
  inputs_[input] = {node_.input(input).shape, from_zero(output_.size())};
  inputs_[input].links.erase_at(dimension);
}

void AxisLinks::link_where(FunctionRef<bool(size_t)> is_linked) {
  link_broadcast(0, node_.input(0).shape);
  for (size_t dimension = 0; dimension < output_.size(); ++dimension) {
    if (!is_linked(dimension)) inputs_[0].links[dimension] = kUnlinked;
  }
}

void AxisLinks::link_rows(int64_t depth, int64_t channels) {
  output_ = {node_.output().elements() / channels, channels};
  inputs_[0] = {{output_[0], depth}, {0, kUnlinked}};
  // Converters write a product of two plain matrices so.
  const Value& weights = node_.input(1);
  if (node_.op() == Op::FULLY_CONNECTED && !weights.is_constant() &&
      weights.type == node_.input(0).type) {
    inputs_[0].links[1] = kSummed;
    inputs_[1] = {weights.shape, {1, kSummed}};
    if (node_.has_input(2)) inputs_[2] = {{node_.input(2).elements()}, {1}};
  }
}

// Constant weights stay whole, so that all lengths share their packed form.
void AxisLinks::link_batch_matmul() {
  const auto& attributes = node_.attributes<BatchMatMulAttributes>();
  const bool has_weights =
      node_.input(1).is_constant() || node_.input(1).type != node_.input(0).type;
  const int64_t summed = has_weights ? kUnlinked : kSummed;
  const auto link_matrix = [&](size_t input, int64_t rows, int64_t columns, bool is_transposed) {
    link_broadcast(input, node_.input(input).shape);
    Shape& links = inputs_[input].links;
    links[links.size() - 2] = is_transposed ? columns : rows;
    links.back() = is_transposed ? rows : columns;
  };
  const int64_t last = std::ssize(output_) - 1;
  link_matrix(0, last - 1, summed, attributes.transpose_a);
  link_matrix(1, summed, has_weights ? kUnlinked : last, attributes.transpose_b);
  Operand& weights = inputs_[1];
  for (size_t d = 0; node_.input(1).is_constant() && d + 2 < weights.shape.size(); ++d) {
    if (weights.shape[d] == 1) continue;
    std::ranges::replace(inputs_[0].links, std::exchange(weights.links[d], kUnlinked), kUnlinked);
  }
}

void AxisLinks::link_gather() {
  const GatherGeometry g = gather_geometry(node_);
  output_ = {g.batches, g.outer, g.count, g.inner};
  inputs_[g.index_input] = {{g.batches, g.count}, {0, 2}};
  Operand& table = inputs_[g.table_input];
  table = {{g.batches, g.outer, g.limit, g.inner}, {0, 1, kUnlinked, 3}};
  if (node_.input(g.table_input).is_constant()) table.links = {0, kUnlinked, kUnlinked, kUnlinked};
}

void AxisLinks::link_reduction() {
  const Shape reduced = reduced_axes(node_);
  output_ = node_.input(0).shape;
  for (const int64_t dimension : reduced) output_[dimension] = 1;
  link_all_but(0, reduced, node_.op() == Op::SUM ? kSummed : kUnlinked);
}

bool AxisLinks::can_cut_operands() const {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    for (size_t d = 0; d < inputs_[i].links.size(); ++d) {
      const bool is_linked = inputs_[i].links[d] != kUnlinked && inputs_[i].shape[d] > 1;
      if (is_linked && !can_be_cut(node_.input(i))) return false;
    }
  }
  return can_be_cut(node_.output());
}

std::optional<Axis> AxisLinks::forward(size_t input, Axis axis) const {
  const std::optional<AxisPlace> place = locate(inputs_[input].shape, axis);
  if (!place || inputs_[input].links[place->dimension] < 0) return std::nullopt;
  const Axis moved =
      axis_at(output_, inputs_[input].links[place->dimension], place->step, axis.length);
  return locate(node_.output().shape, moved) ? std::optional(moved) : std::nullopt;
}

std::optional<Axes> AxisLinks::backward(size_t input, const Axes& axes) const {
  const auto& [shape, links] = inputs_[input];
  Axes found;
  for (const Axis axis : axes) {
    const std::optional<AxisPlace> place = locate(output_, axis);
    if (!place) return std::nullopt;
    const auto target = static_cast<int64_t>(place->dimension);
    const auto leads_there = [&](const Operand& operand) {
      return std::ranges::count(operand.links, target) != 0;
    };
    if (std::ranges::none_of(inputs_, leads_there)) return std::nullopt;
    const auto dimension = static_cast<size_t>(std::ranges::find(links, target) - links.begin());
    if (dimension == links.size() || shape[dimension] == 1) continue;
    const Axis moved = axis_at(shape, dimension, place->step, axis.length);
    if (!locate(node_.input(input).shape, moved)) return std::nullopt;
    insert(found, moved);
  }
  return found;
}

bool AxisLinks::is_summed(size_t input, Axis axis) const {
  const std::optional<AxisPlace> place = locate(inputs_[input].shape, axis);
  return place && inputs_[input].links[place->dimension] == kSummed;
}

std::optional<Axis> AxisLinks::summed_with(size_t input, Axis axis) const {
  const std::optional<AxisPlace> place = locate(inputs_[input].shape, axis);
  if (node_.op() == Op::SUM || !place || !is_summed(input, axis)) return std::nullopt;
  const auto& [shape, links] = inputs_[1 - input];
  const Axis other =
      axis_at(shape, std::ranges::find(links, kSummed) - links.begin(), place->step, axis.length);
  return locate(node_.input(1 - input).shape, other) ? std::optional(other) : std::nullopt;
}

}  // namespace keel::core
