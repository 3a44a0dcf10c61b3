#include "src/kernels/attention/attention_fusion.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "src/kernels/attention/attention_pattern.h"
#include "src/kernels/attention/decoder/mask_tracing.h"
#include "src/kernels/attention/strided_access.h"
#include "subgraph_builder/ops/matmul.h"
#include "subgraph_builder/ops/registry.h"
#include "subgraph_builder/ops/slicing.h"

namespace keel::core {
namespace {

// The matrices of `value` as a batched product with the given result reads them.
StridedMatrices matrices_of(const Value& value, const Value& result, bool transposed) {
  const int64_t rows = value.shape[value.rank() - 2];
  const int64_t columns = value.shape.back();
  StridedMatrices m = transposed ? StridedMatrices{columns, rows, 1, columns}
                                 : StridedMatrices{rows, columns, columns, 1};
  const Shape batches(result.shape.begin(), result.shape.end() - 2);
  const ElementMap map = broadcast_map(Shape(value.shape.begin(), value.shape.end() - 2), batches);
  m.offsets = {0};
  for (size_t axis = 0; axis < batches.size(); ++axis) {
    for (const int64_t outer : std::exchange(m.offsets, {})) {
      for (int64_t i = 0; i < batches[axis]; ++i)
        m.offsets.push_back(outer + i * map.strides[axis] * rows * columns);
    }
  }
  return m;
}

// Finds where a pattern's operands lie, and puts one node in its place.
class AttentionFuser {
 public:
  AttentionFuser(Neighbours& neighbours, AttentionPattern pattern)
      : n_(neighbours), pattern_(std::move(pattern)), scale_(pattern_.scale) {}

  void fuse(bool needs_cache) {
    const bool has_one_part = pattern_.key_products.size() == 1;
    for (const Node* product : pattern_.key_products)
      keys_.push_back(trace(operand(*product, 1), has_a_contiguous_axis, has_one_part));
    if (needs_cache && !masks_a_cache()) return;
    if (const std::optional<StridedMatrices> mask = mask_for_encoder()) {
      fuse_for_encoder(*mask);
    } else if (const auto traced = decoder::trace_mask(n_, pattern_)) {
      fuse_for_decoder(*traced);
    }
  }

 private:
  Operand operand(const Node& product, size_t index) const {
    const bool transposed =
        index == 1 && product.attributes.get<BatchMatMulAttributes>().transpose_b;
    const NodeView view = n_.view(product);
    return {product.inputs[index], matrices_of(view.input(index), view.output(), transposed)};
  }

  bool masks_a_cache() const {
    const Node* source = n_.writer(keys_[0].value);
    return pattern_.mask != ValueId::kNone && source != nullptr &&
           source->op == Op::DYNAMIC_UPDATE_SLICE;
  }

  // The kernel on the GEMM driver packs all keys and values. It takes the plain spelling, unless a
  // mask may hide much of a cache. Gives its mask, which has no matrices if there is none.
  std::optional<StridedMatrices> mask_for_encoder() const {
    if (keys_.size() != 1 || pattern_.cap || pattern_.rule.kind != MaskRule::Kind::kAdds ||
        !has_contiguous_rows(operand(*pattern_.last, 1).matrices)) {
      return std::nullopt;
    }
    if (pattern_.mask == ValueId::kNone) return StridedMatrices{};
    if (pattern_.rows != pattern_.length || masks_a_cache()) return std::nullopt;
    const Value& scores = n_.view(*pattern_.key_products[0]).output();
    auto mask = remap(matrices_of(scores, scores, false),
                      broadcast_map(pattern_.mask_shape, pattern_.masked_shape));
    return mask && has_contiguous_rows(*mask) ? mask : std::nullopt;
  }

  void fuse_for_encoder(const StridedMatrices& mask) {
    const Operand query = trace(operand(*pattern_.key_products[0], 0), has_contiguous_rows, true);
    const Operand values = trace(operand(*pattern_.last, 1), has_contiguous_rows, false);
    const Operand output = place_output(1);
    replace({query.value, keys_[0].value, values.value, pattern_.mask}, output.value,
            AttentionAttributes{query.matrices, keys_[0].matrices, values.matrices, mask,
                                output.matrices, scale_});
  }

  void fuse_for_decoder(const decoder::TracedMask& mask) {
    const int64_t heads = mask.heads_per_matrix;
    pattern_.others.insert(pattern_.others.end(), mask.passed.begin(), mask.passed.end());
    Operand query = operand(*pattern_.key_products[0], 0);
    query = trace({query.value, split_rows(query.matrices, heads)}, has_contiguous_rows, true);
    std::vector<Operand> values;
    for (const Node* product : pattern_.value_products)
      values.push_back(trace(operand(*product, 1), has_a_contiguous_axis, false));
    if (values.size() == 1) read_through_concatenations(values);
    const Operand output = place_output(heads);
    DecoderAttentionAttributes attention{.query = query.matrices,
                                         .mask = mask.matrices,
                                         .output = output.matrices,
                                         .rule = mask.rule,
                                         .scale = scale_,
                                         .cap = pattern_.cap};
    SmallVector<ValueId, 4> inputs = {query.value, mask.value, ValueId::kNone};
    for (size_t i = 0; i < values.size(); ++i) {
      attention.segments.push_back(
          {repeat_each(keys_[i].matrices, heads), repeat_each(values[i].matrices, heads)});
      inputs.push_back(keys_[i].value);
      inputs.push_back(values[i].value);
    }
    replace(std::move(inputs), output.value, std::move(attention));
  }

  Operand trace(Operand operand, bool (*is_readable)(const StridedMatrices&), bool may_scale) {
    return n_.follow(std::move(operand), is_readable, may_scale ? &scale_ : nullptr,
                     pattern_.others);
  }

  // The two parts of matrices whose columns a concatenation joins for this attention alone.
  std::vector<Operand> cut_at_join(ValueId id, const StridedMatrices& whole) const {
    const Node* join = n_.writer(id);
    if (!n_.is_private(id) || !n_.is_float(join, Op::CONCATENATION) || join->inputs.size() != 2)
      return {};
    const Shape& shape = n_.graph()[id].shape;
    const size_t axis = normalize_axis(join->attributes.get<JoinAttributes>().axis, shape.size());
    if (whole.columns != shape[axis] || whole.column_stride != inner_size(shape, axis) ||
        !remap(whole, {shape, row_major_strides(shape)})) {
      return {};
    }
    std::vector<Operand> parts;
    for (const ValueId input : join->inputs) {
      const Shape& own = n_.graph()[input].shape;
      StridedMatrices part = whole;
      part.columns = own[axis];
      const auto moved = remap(part, {shape, row_major_strides(own)});
      if (!moved || !has_a_contiguous_axis(*moved)) return {};
      parts.push_back({input, *moved});
    }
    return parts;
  }

  // Reads a cache and new keys where they lie, so that the cache is not copied.
  void read_through_concatenations(std::vector<Operand>& values) {
    std::vector<Operand> key_parts = cut_at_join(keys_[0].value, keys_[0].matrices);
    std::vector<Operand> value_parts = cut_at_join(values[0].value, transposed(values[0].matrices));
    if (key_parts.empty() || value_parts.empty() ||
        key_parts[0].matrices.columns != value_parts[0].matrices.columns) {
      return;
    }
    for (const ValueId id : {keys_[0].value, values[0].value})
      pattern_.others.push_back(n_.writer(id));
    for (Operand& part : value_parts) part.matrices = transposed(std::move(part.matrices));
    keys_ = std::move(key_parts);
    values = std::move(value_parts);
  }

  // Writes the result where a transposition after it would have put it.
  Operand place_output(int64_t heads_per_matrix) {
    ValueId id = pattern_.last->outputs[0];
    const Value& result = n_.graph()[id];
    Operand output{id, split_rows(matrices_of(result, result, false), heads_per_matrix)};
    Node* next = n_.only_reader(id);
    if (next == nullptr || next->op != Op::TRANSPOSE || next->inputs[0] != id) return output;
    const auto moved = remap(output.matrices, destination_map(n_.view(*next)));
    if (!moved || !has_contiguous_rows(*moved)) return output;
    output = {next->outputs[0], *moved};
    absorb(*pattern_.last, *next);
    return output;
  }

  template <typename Details>
  void replace(SmallVector<ValueId, 4> inputs, ValueId output, Details details) {
    uint64_t flops = 0;
    for (const auto& products : {pattern_.key_products, pattern_.value_products}) {
      for (const Node* product : products) flops += count_flops(n_.view(*product));
    }
    n_.replace(*pattern_.last,
               {.op = Op::FUSED,
                .inputs = std::move(inputs),
                .outputs = {output},
                .attributes = fused("attention", flops, std::move(details))},
               pattern_.others);
  }

  Neighbours& n_;
  AttentionPattern pattern_;
  float scale_;
  std::vector<Operand> keys_;
};

void fuse_all(Graph& graph, const PassContext& context, bool needs_cache) {
  if (std::ranges::count(graph.nodes, Op::SOFTMAX, &Node::op) == 0) return;
  Neighbours neighbours(graph);
  for (Node& node : graph.nodes) {
    if (auto pattern = match_attention(neighbours, node))
      AttentionFuser(neighbours, std::move(*pattern)).fuse(needs_cache);
  }
  neighbours.finish(context);
  decoder::share_kept_keys(graph);
}

}  // namespace

void fuse_attention(Graph& graph, const PassContext& context) {
  fuse_all(graph, context, /*needs_cache=*/false);
}

void fuse_cached_attention(Graph& graph, const PassContext& context) {
  if (std::ranges::count(graph.nodes, Op::DYNAMIC_UPDATE_SLICE, &Node::op) != 0)
    fuse_all(graph, context, /*needs_cache=*/true);
}

}  // namespace keel::core
