#include "subgraph_builder/stage/table_slices.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/arithmetic.h"
#include "subgraph_builder/ops/elementwise.h"
#include "subgraph_builder/ops/indexing.h"
#include "subgraph_builder/ops/matmul.h"
#include "subgraph_builder/ops/registry.h"
#include "subgraph_builder/ops/slicing.h"

namespace keel::core {
namespace {

// Whether any run of its elements is a tensor of the same encoding.
bool can_be_sliced(const Value& value) {
  return value.type != DType::kString && element_bytes(value.type) != 0 &&
         (!value.is_quantized() || value.is_per_tensor());
}

bool varies_with_shapes(const Value& value) {
  return value.is_constant() && value.constant->identity.is_transient();
}

struct CopiedRange {
  const Value& source;
  int64_t first_element;
};

// Nothing unless the output is one contiguous range of an input.
std::optional<CopiedRange> find_copied_range(const NodeView& node) {
  if (node.op() == Op::SLICE || node.op() == Op::STRIDED_SLICE) {
    const auto first = contiguous_offset(slice_of(node).box, node.input(0).shape);
    return first ? std::optional(CopiedRange{node.input(0), *first}) : std::nullopt;
  }
  if (node.op() != Op::GATHER && node.op() != Op::EMBEDDING_LOOKUP) return std::nullopt;
  const GatherGeometry gather = gather_geometry(node);
  const Shape rows = node.integers(gather.index_input);
  const auto is_outside = [&](int64_t row) { return row < 0 || row >= gather.limit; };
  const auto skips = [](int64_t row, int64_t next) { return next != row + 1; };
  if (gather.batches * gather.outer != 1 || std::ranges::any_of(rows, is_outside) ||
      std::ranges::adjacent_find(rows, skips) != rows.end()) {
    return std::nullopt;
  }
  return CopiedRange{node.input(gather.table_input), rows[0] * gather.inner};
}

// K, for a matrix product that makes each row of its output from one row of input 0; otherwise 0.
int64_t row_length_of_product(const NodeView& node) {
  if (node.op() == Op::FULLY_CONNECTED) {
    const bool is_plain = !node.attributes<FullyConnectedAttributes>().shuffled_weights;
    return is_plain ? node.input(1).shape.back() : 0;
  }
  if (node.op() != Op::BATCH_MATMUL || node.attributes<BatchMatMulAttributes>().transpose_a)
    return 0;
  const Value& right = node.input(1);
  return outer_size(right.shape, right.rank() - 2) == 1 ? node.input(0).shape.back() : 0;
}

// An input of which each row gives one row of the output. All axes before `axis` have size 1.
struct RowInput {
  size_t index;
  Shape shape;
  size_t axis;
};

// Empty unless the node works row by row. Its other inputs serve all rows alike.
std::vector<RowInput> find_row_inputs(const NodeView& node) {
  if (const int64_t length = row_length_of_product(node); length != 0) {
    return {{0, {node.input(0).elements() / length, length}, 0}};
  }
  // Integers could fail in rows that the model never asked for, as in a division by zero.
  const bool keeps_rows =
      node.op() == Op::CONCATENATION || (is_elementwise(node.op()) && node.op() != Op::SELECT);
  if (!keeps_rows || node.output().type != DType::kFloat32) return {};
  const Shape& shape = node.output().shape;
  const auto rows = std::ranges::find_if(shape, [](int64_t size) { return size > 1; });
  const auto inner_rank = static_cast<size_t>(shape.end() - rows);
  std::vector<RowInput> found;
  for (size_t i = 0; i < node.input_count(); ++i) {
    const Value& input = node.input(i);
    if (input.rank() >= inner_rank && input.shape[input.rank() - inner_rank] == *rows) {
      found.push_back({i, input.shape, input.rank() - inner_rank});
    } else if (node.op() == Op::CONCATENATION) {
      return {};
    }
  }
  return found;
}

// The limit at which a RANGE has the next power of two of elements.
template <typename T>
std::optional<Value> limit_of_block(const NodeView& node) {
  const auto operand = [&](size_t index) {
    return static_cast<double>(*node.input(index).as<T>());
  };
  const size_t block = std::bit_ceil(static_cast<size_t>(node.output().elements()));
  const double limit = operand(0) + static_cast<double>(block) * operand(2);
  if (std::abs(limit) > 0x1p24) return std::nullopt;
  const auto stored = static_cast<T>(limit);
  Value value = small_constant(node.output().type, {}, &stored);
  value.set_constant(value.constant->identity.as_transient(), value.constant->storage);
  return value;
}

// An input that is left out is an empty Value.
std::vector<Value> inputs_of(const NodeView& node) {
  std::vector<Value> inputs(node.input_count());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (node.has_input(i)) inputs[i] = node.input(i);
  }
  return inputs;
}

}  // namespace

bool TableSlices::fold(Graph& graph, const Node& node, const Digest& identity, Fold fold_block) {
  const NodeView view(graph, node);
  if (!can_be_sliced(view.output())) return false;
  std::optional<Slice> slice = as_copied_rows(view);
  if (!slice) slice = as_computed_rows(view, fold_block);
  if (!slice) slice = as_start_of_range(view, fold_block);
  if (!slice) return false;
  Value& output = graph[node.outputs[0]];
  output.set_constant(identity, slice->table.constant->storage);
  output.data = slice->table.data + slice->offset;
  slices_.try_emplace(identity, std::move(*slice));
  return true;
}

const TableSlices::Slice* TableSlices::find(const Value& value) const {
  const auto found = slices_.find(value.constant->identity);
  return found != slices_.end() && can_be_sliced(value) ? &found->second : nullptr;
}

std::optional<TableSlices::Slice> TableSlices::as_copied_rows(const NodeView& node) const {
  const std::optional<CopiedRange> range = find_copied_range(node);
  if (!range || !same_encoding(range->source, node.output())) return std::nullopt;
  const size_t offset = range->first_element * element_bytes(node.output().type);
  if (!varies_with_shapes(range->source)) return Slice{range->source, offset};
  const Slice* outer = find(range->source);
  if (outer == nullptr) return std::nullopt;
  return Slice{outer->table, outer->offset + offset};
}

// The block is aligned and has a power of two of rows, or two such: at most four times the work.
std::optional<TableSlices::Slice> TableSlices::as_computed_rows(const NodeView& node,
                                                                Fold fold_block) {
  const std::vector<RowInput> row_inputs = find_row_inputs(node);
  if (row_inputs.empty()) return std::nullopt;
  std::vector<Value> inputs = inputs_of(node);
  if (std::ranges::count_if(inputs, varies_with_shapes) != std::ssize(row_inputs)) {
    return std::nullopt;
  }
  const auto count = static_cast<size_t>(row_inputs[0].shape[row_inputs[0].axis]);
  std::optional<size_t> first;
  size_t table_rows = SIZE_MAX;
  for (const RowInput& each : row_inputs) {
    const Slice* slice = find(inputs[each.index]);
    if (slice == nullptr) return std::nullopt;
    const size_t row_bytes = inputs[each.index].bytes() / count;
    if (!first) first = slice->offset / row_bytes;
    if (slice->offset != *first * row_bytes) return std::nullopt;
    table_rows = std::min(table_rows, slice->table.bytes() / row_bytes);
  }

  const size_t block = std::bit_ceil(count);
  const size_t begin = *first / block * block;
  const size_t end = std::min(round_up(*first + count, block), table_rows);
  for (const RowInput& each : row_inputs) {
    Value& rows = inputs[each.index];
    const Value& table = find(rows)->table;
    const size_t row_bytes = rows.bytes() / count;
    rows.shape = each.shape;
    rows.shape[each.axis] = static_cast<int64_t>(end - begin);
    rows.set_constant(table.constant->identity.with("block", begin, end, row_bytes).as_transient(),
                      {});
    rows.data = table.data + begin * row_bytes;
  }
  const size_t offset = (*first - begin) * (node.output().bytes() / count);
  return compute_block(node, std::move(inputs), offset, fold_block);
}

std::optional<TableSlices::Slice> TableSlices::as_start_of_range(const NodeView& node,
                                                                 Fold fold_block) {
  if (node.op() != Op::RANGE || varies_with_shapes(node.input(0)) ||
      varies_with_shapes(node.input(2))) {
    return std::nullopt;
  }
  std::optional<Value> limit;
  switch (node.output().type) {
    case DType::kInt32: limit = limit_of_block<int32_t>(node); break;
    case DType::kInt64: limit = limit_of_block<int64_t>(node); break;
    case DType::kFloat32: limit = limit_of_block<float>(node); break;
    default: break;
  }
  if (!limit) return std::nullopt;
  std::vector<Value> inputs = inputs_of(node);
  inputs[1] = std::move(*limit);
  return compute_block(node, std::move(inputs), 0, fold_block);
}

// The node on other inputs, of whose result its own is the part at `offset`.
std::optional<TableSlices::Slice> TableSlices::compute_block(const NodeView& node,
                                                             std::vector<Value> inputs,
                                                             size_t offset, Fold fold_block) {
  Graph graph;
  Node wider = node.node();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (node.has_input(i)) wider.inputs[i] = graph.add(std::move(inputs[i]));
  }
  wider.outputs[0] = graph.add(node.output());
  infer_shapes(graph, wider);
  const Value& block = graph[wider.outputs[0]];
  // Rounding may shorten a range of floats.
  if (block.bytes() < offset + node.output().bytes() || !fold_block(graph, wider)) {
    return std::nullopt;
  }
  blocks_.push_back(block.constant->storage);
  return Slice{block, offset};
}

}  // namespace keel::core
