#include "src/kernels/attention/decoder/mask_tracing.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "src/kernels/attention/decoder/kept_keys.h"
#include "src/kernels/attention/strided_access.h"
#include "subgraph_builder/ops/definition.h"

namespace keel::core::decoder {
namespace {

using Fused = DecoderAttentionAttributes;

constexpr int64_t kMostHeadsPerMatrix = 128;

// Where rows have no stride in the other tensor, those of each head may.
bool move_through(TracedMask& mask, const ElementMap& map) {
  const int64_t most = std::min(
      {mask.matrices.rows, kMostHeadsPerMatrix, kMostMatrices / std::ssize(mask.matrices.offsets)});
  for (int64_t parts = 1; parts <= most; ++parts) {
    if (mask.matrices.rows % parts != 0) continue;
    if (auto moved = remap(split_rows(mask.matrices, parts), map)) {
      mask.matrices = std::move(*moved);
      mask.heads_per_matrix *= parts;
      return true;
    }
  }
  return false;
}

// For a mask that selects: steps back over a node that keeps or swaps which elements are zero.
bool undo_conversion(TracedMask& mask, const NodeView& node) {
  using enum MaskRule::Kind;
  if (mask.rule.kind == kAdds || node.input_count() == 0) return false;
  const bool compares = (node.op() == Op::EQUAL || node.op() == Op::NOT_EQUAL) &&
                        node.input(0).type == DType::kFloat32 &&
                        node.input(0).elements() == node.output().elements() &&
                        uniform_constant(node.input(1)) == 0.0F;
  const bool converts =
      (node.op() == Op::CAST || node.op() == Op::LOGICAL_NOT) && node.input(0).type == DType::kBool;
  if (!compares && !converts) return false;
  mask.rule.is_bool = converts;
  if (node.op() == Op::EQUAL || node.op() == Op::LOGICAL_NOT)
    mask.rule.kind = mask.rule.kind == kKeepsZero ? kKeepsNonzero : kKeepsZero;
  return true;
}

struct SharedMask {
  KeptKeysAttributes rows;
  size_t readers = 0;
  ValueId kept_keys = ValueId::kNone;
};

}  // namespace

std::optional<TracedMask> trace_mask(const Neighbours& neighbours,
                                     const AttentionPattern& pattern) {
  const int64_t length = pattern.length;
  TracedMask mask{pattern.mask,
                  pattern.rule,
                  1,
                  {pattern.rows, length, 0, 1, std::vector<int64_t>(pattern.heads)}};
  if (pattern.mask == ValueId::kNone) return mask;
  mask.matrices.row_stride = length;
  for (int64_t head = 0; head < pattern.heads; ++head)
    mask.matrices.offsets[head] = head * pattern.rows * length;
  if (!move_through(mask, broadcast_map(pattern.mask_shape, pattern.masked_shape)))
    return std::nullopt;
  std::optional<TracedMask> earliest;
  for (int step = 0; step < kLongestTrail; ++step) {
    if (has_contiguous_rows(mask.matrices)) earliest = mask;
    Node* node = neighbours.writer(mask.value);
    if (node == nullptr || node->outputs.size() != 1) break;
    if (!undo_conversion(mask, neighbours.view(*node))) {
      const std::optional<ElementMap> map = source_map(neighbours.view(*node));
      if (!map || !move_through(mask, *map)) break;
    }
    mask.value = node->inputs[0];
    mask.passed.push_back(node);
  }
  return earliest;
}

void share_kept_keys(Graph& graph) {
  // Slices of one tensor could be any number of masks. Giving up keeps the pass linear.
  constexpr size_t kMostMasksInValue = 8;
  std::unordered_map<ValueId, std::vector<SharedMask>> masks;
  const auto mask_of = [&](const Node& node) -> SharedMask* {
    const auto* attention = find_fused<Fused>(node);
    if (attention == nullptr || node.inputs[Fused::kMask] == ValueId::kNone ||
        node.inputs[Fused::kKeptKeys] != ValueId::kNone) {
      return nullptr;
    }
    std::vector<SharedMask>& known = masks[node.inputs[Fused::kMask]];
    KeptKeysAttributes rows = distinct_rows(attention->mask, attention->rule);
    const auto found = std::ranges::find(known, rows, &SharedMask::rows);
    if (found != known.end()) return &*found;
    return known.size() < kMostMasksInValue ? &known.emplace_back(SharedMask{std::move(rows)})
                                            : nullptr;
  };
  for (const Node& node : graph.nodes) {
    if (SharedMask* mask = mask_of(node)) ++mask->readers;
  }
  if (masks.empty()) return;
  for (Node& node : std::exchange(graph.nodes, {})) {
    if (SharedMask* mask = mask_of(node); mask != nullptr && mask->readers > 1) {
      if (mask->kept_keys == ValueId::kNone) {
        const int64_t rows = mask->rows.row_count();
        const int64_t length = mask->rows.mask.columns;
        mask->kept_keys =
            graph.add({.type = DType::kUint64, .shape = {rows, KeptKeys::words_for(length)}});
        graph.nodes.push_back({.op = Op::FUSED,
                               .inputs = {node.inputs[Fused::kMask]},
                               .outputs = {mask->kept_keys},
                               .origins = {node.origins.front()},
                               .attributes = fused("kept keys", rows * length, mask->rows)});
      }
      node.inputs[Fused::kKeptKeys] = mask->kept_keys;
    }
    graph.nodes.push_back(std::move(node));
  }
}

}  // namespace keel::core::decoder
