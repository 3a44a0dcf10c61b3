#include "src/planner/policy.h"

#include <algorithm>
#include <initializer_list>
#include <optional>

#include "src/kernels/common/reduction_loop.h"
#include "src/kernels/f32/layer_chain.h"
#include "src/kernels/movement/operator_copies.h"
#include "src/kernels/vector/normalization.h"
#include "subgraph_builder/ops/convolution.h"
#include "subgraph_builder/ops/reduction.h"

namespace keel::core {
namespace {

using enum OperatorKind;

constexpr uint32_t set_of(std::initializer_list<OperatorKind> kinds) {
  uint32_t set = 0;
  for (const OperatorKind kind : kinds) set |= 1U << static_cast<unsigned>(kind);
  return set;
}
constexpr uint32_t kEveryKind = ~uint32_t{0};
// Quantized regions have not been modelled. They hold four elements in a vector, and XNNPACK eight.
constexpr uint32_t kArmKinds = kEveryKind & ~set_of({kQuantizedRegion});

// Why Keel's kernels get these kinds on this class of target.
struct Evidence {
  TargetClass target_class;
  uint32_t kinds;
  const char* reason;
};

// XNNPACK runs whatever has no row here. docs/performance.md says how to take a measurement.
constexpr Evidence kEvidence[] = {
    {TargetClass::kSse, set_of({kFloatGemm, kFloatLayer, kElementwise}),
     "XNNPACK's SSE kernels turn NaN into a number"},
    {TargetClass::kAvx2, kEveryKind, "Keel's kernel measured faster with AVX2, on Zen 3"},
    {TargetClass::kAvxVnni, kEveryKind & ~set_of({kIntegerGemm}),
     "Keel's kernel measured faster with AVX2, on Zen 3"},
    {TargetClass::kAvx512Icl, kEveryKind,
     "whole models measured faster on Keel's kernels with AVX-512, on Ice Lake, Zen 4 and Zen 5"},
    {TargetClass::kNeonDot, kArmKinds, "Keel's kernel is faster by modelled Cortex-A76 cycles"},
    {TargetClass::kNeonI8mm, kArmKinds, "Keel's kernel is faster by modelled Neoverse N2 cycles"},
    {TargetClass::kSme, kArmKinds, "Keel's kernel executes fewer instructions with SME, emulated"},
};

TargetClass class_of(const Target& target) {
  if (target.has(Feature::kAvx512Icl)) return TargetClass::kAvx512Icl;
  if (target.has(Feature::kAvx512)) return TargetClass::kAvx512;
  if (target.has(Feature::kAvxVnni)) return TargetClass::kAvxVnni;
  if (target.has(Feature::kAvx2)) return TargetClass::kAvx2;
  if (target.has(Feature::kAvx)) return TargetClass::kAvx;
  if (target.has(Feature::kSse2)) return TargetClass::kSse;
  if (!target.has(Feature::kNeon)) return TargetClass::kUnknown;
  // XNNPACK has kernels that are scheduled by hand for each in-order core.
  if (target.is_in_order || !target.has(Feature::kNeonDot)) return TargetClass::kNeon;
  if (target.has(Feature::kSme)) return TargetClass::kSme;
  return target.has(Feature::kNeonI8mm) ? TargetClass::kNeonI8mm : TargetClass::kNeonDot;
}

bool has_avx2_kernels(TargetClass target_class) {
  return target_class == TargetClass::kAvx2 || target_class == TargetClass::kAvxVnni ||
         target_class == TargetClass::kAvx512Icl;
}

// The length of the rows that a softmax normalizes or a reduction sums, if they are many.
std::optional<int64_t> row_length(const NodeView& node) {
  const Value& input = node.input(0);
  if (node.op() == Op::SOFTMAX) {
    return input.rank() > 0 && input.elements() >= 256 ? std::optional(input.shape.back())
                                                       : std::nullopt;
  }
  const ReductionLoop loop(input.shape, reduced_axes(node));
  return loop.width() == 1 && loop.slab_count() == 1 && node.output().elements() >= 64
             ? std::optional(loop.length())
             : std::nullopt;
}

bool has_short_rows(const NodeView& node) {
  const std::optional<int64_t> length = row_length(node);
  return length && *length <= (node.op() == Op::SOFTMAX ? kLongestBatchedRow : 1024);
}

// Only these have been modelled on Arm too.
bool has_very_short_rows(const NodeView& node) {
  if (node.op() == Op::SOFTMAX) return row_length(node) <= kLongestShortRow;
  return row_length(node) <= 8 && node.output().elements() >= 256;
}

// XNNPACK is as fast where single elements change places in tiles that fill its vectors.
bool is_narrow_transpose(const NodeView& node) {
  CopyLoops loops = list_copies(node).copies.front().loops;
  loops.collapse();
  return std::ranges::any_of(loops.axes, [](const CopyAxis& axis) {
    return (axis.from == 1 && axis.to == 1) || ((axis.from == 1 || axis.to == 1) && axis.size <= 4);
  });
}

// None where Keel has no kernel to set against XNNPACK's.
std::optional<OperatorKind> kind_of(const NodeView& node) {
  const auto is_float = [&](size_t input) { return node.input(input).type == DType::kFloat32; };
  const auto only_if = [](bool holds, OperatorKind kind) {
    return holds ? std::optional(kind) : std::nullopt;
  };
  switch (node.op()) {
    case Op::FULLY_CONNECTED:
      if (node.input(1).type == DType::kInt4) return kInt4Gemm;
      return is_float(1) ? kFloatGemm : kIntegerGemm;
    case Op::BATCH_MATMUL: return is_float(1) ? kFloatGemm : kIntegerGemm;
    case Op::CONV_2D: return is_float(1) ? kFloatLayer : kIntegerGemm;
    case Op::DEPTHWISE_CONV_2D: return is_float(1) ? kFloatLayer : kIntegerDepthwise;
    case Op::TRANSPOSE_CONV: return only_if(is_float(1), kFloatLayer);
    case Op::MAX_POOL_2D: return only_if(is_float(0), kFloatLayer);
    case Op::AVERAGE_POOL_2D:
    case Op::RESIZE_BILINEAR: return is_float(0) ? kFloatLayer : kIntegerArithmetic;
    case Op::ADD: return only_if(node.output().is_quantized(), kIntegerArithmetic);
    case Op::HARD_SWISH:
    case Op::LOGISTIC:
    case Op::TANH: return only_if(node.output().is_quantized(), kByteTable);
    case Op::CONCATENATION:
    case Op::PAD:
    case Op::DEPTH_TO_SPACE:
    case Op::SPACE_TO_DEPTH: return kCopy;
    case Op::TRANSPOSE: return only_if(is_narrow_transpose(node), kCopy);
    // XNNPACK makes a call for each row.
    case Op::SOFTMAX:
    case Op::SUM: return only_if(has_short_rows(node), kShortRows);
    case Op::MEAN:
      if (!is_float(0)) return kIntegerArithmetic;
      return has_short_rows(node) ? kShortRows : only_if(as_layer(node).has_value(), kFloatLayer);
    default: return std::nullopt;
  }
}

// Keel blends whole rows, of which few pixels are then used.
bool is_shrinking_resize(const Layer& layer) {
  const ConvGeometry& g = layer.geometry;
  return layer.kind == LayerKind::kResize && g.width.output < g.width.input &&
         g.height.output <= g.height.input;
}

// The shapes of unfused float layers on which XNNPACK measured faster with AVX2.
bool suits_xnnpack(const Layer& layer) {
  const ConvGeometry& g = layer.geometry;
  switch (layer.kind) {
    case LayerKind::kResize: return is_shrinking_resize(layer);
    case LayerKind::kDepthwise: {
      const bool has_narrow_tiles =
          (g.width.output < 6 && g.width.output % 2 == 1 && g.height.output >= 8) ||
          (g.width.dilation > 1 && g.width.output < 8 * g.width.dilation);
      // The pixels of a tile then fall into the same cache sets, and come from far away.
      const bool thrashes =
          g.input_channels % 256 == 0 && g.height.input * layer.input_row() > 256 * 1024;
      // XNNPACK has no kernels for larger windows.
      return layer.depth() <= 25 && (has_narrow_tiles || thrashes);
    }
    default: return false;
  }
}

// Keel's integer GEMM gathers each row first, which only enough output channels repay. XNNPACK
// gathers nothing, but is not given int16 activations, or int4 weights in a convolution.
bool has_too_few_channels(const NodeView& node) {
  if (node.input(0).type == DType::kInt16 || node.input(1).type == DType::kInt4) return false;
  if (node.op() == Op::BATCH_MATMUL) return node.output().shape.back() < 8;
  const int64_t channels = node.input(1).shape[0];
  if (node.output().elements() <= 3 * channels) return false;  // Few rows are read in place.
  const std::optional<ConvGeometry> convolution =
      node.op() == Op::CONV_2D ? std::optional(conv_geometry(node)) : std::nullopt;
  const int64_t groups = convolution ? convolution->groups : 1;
  const int64_t columns = channels / groups;
  if (node.input(0).type == DType::kFloat32) {
    return columns < (!convolution || is_pointwise(*convolution) ? 32 : 8);
  }
  if (groups > 1) return columns == 1;
  return columns < 8 && node.input(1).elements() / columns >= 512;
}

// The same, where a GEMM with VNNI is so fast that gathering a small window shows too.
bool is_narrow_byte_convolution(const NodeView& node) {
  if (node.op() != Op::CONV_2D || node.input(0).type != DType::kInt8) return false;
  const Shape& filter = node.input(1).shape;
  return node.input(1).type == DType::kInt8 && filter[0] <= 4 && filter[1] > 1 && filter[3] >= 16;
}

// The same, where the GEMM would fill a vector with a few columns.
bool is_narrow_byte_layer(const NodeView& node) {
  if (node.op() != Op::FULLY_CONNECTED || node.input(0).type != DType::kInt8) return false;
  const Value& weights = node.input(1);
  return weights.type == DType::kInt8 && weights.shape[0] <= 4 && weights.shape[1] >= 128 &&
         node.input(0).elements() > 3 * weights.shape[1];
}

// XNNPACK rescales the row's byte once, and generated code once for each vector.
bool adds_one_byte_to_each_row(const NodeView& node) {
  const Value& sum = node.output();
  if (node.op() != Op::ADD || element_bytes(sum.type) != 1 || sum.rank() == 0) return false;
  const auto is_column = [](const Value& value) {
    return value.elements() > 1 && value.shape.back() == 1;
  };
  return sum.shape.back() >= 16 && (is_column(node.input(0)) || is_column(node.input(1)));
}

// Why XNNPACK keeps this node though Keel is preferred for its kind, or null if it does not.
const char* find_exception(TargetClass target_class, OperatorKind kind, const NodeView& node) {
  const std::optional<Layer> layer = kind == kFloatLayer ? as_layer(node) : std::nullopt;
  if (target_class == TargetClass::kAvx512Icl && is_narrow_byte_convolution(node)) {
    return "XNNPACK measured faster on such shapes with AVX-512, on Zen 5";
  }
  if (target_class == TargetClass::kAvx512Icl &&
      (is_narrow_byte_layer(node) || adds_one_byte_to_each_row(node))) {
    return "XNNPACK measured faster on such shapes with AVX-512, on Ice Lake";
  }
  if (has_avx2_kernels(target_class)) {
    const bool holds =
        kind == kIntegerGemm ? has_too_few_channels(node) : layer && suits_xnnpack(*layer);
    return holds ? "XNNPACK measured faster on such shapes with AVX2, on Zen 3" : nullptr;
  }
  if (kind == kShortRows && !has_very_short_rows(node)) {
    return "XNNPACK is the default, and Keel's kernel has beaten it on such rows only on x86";
  }
  return target_class != TargetClass::kSse && layer && is_shrinking_resize(*layer)
             ? "XNNPACK is faster on such shapes by modelled Cortex-A76 cycles"
             : nullptr;
}

}  // namespace

PlacementPolicy::PlacementPolicy(const Target& target, keel_kernels asked)
    : target_class_(class_of(target)), asked_(asked) {}

Preference PlacementPolicy::decide(OperatorKind kind) const {
  if (asked_ == KEEL_KERNELS_KEEL) return {true, "Keel's kernels were asked for"};
  if (asked_ != KEEL_KERNELS_AUTO) return {false, "XNNPACK was asked for"};
  if (kind == kCachedAttention) return {true, "only Keel's kernel skips the keys that are hidden"};
  for (const Evidence& evidence : kEvidence) {
    if (evidence.target_class == target_class_ && (evidence.kinds & set_of({kind})) != 0) {
      return {true, evidence.reason};
    }
  }
  return {false, "XNNPACK is the default, and Keel's kernel has not beaten it on this kind of CPU"};
}

Preference PlacementPolicy::decide(const NodeView& node) const {
  // Its pass has asked already.
  if (node.op() == Op::FUSED) return {true, "a fusion of Keel's own"};
  const std::optional<OperatorKind> kind = has_empty_input(node) ? std::nullopt : kind_of(node);
  if (!kind) return {false, "XNNPACK computes it correctly"};
  const Preference preference = decide(*kind);
  if (!preference.prefers_keel || asked_ != KEEL_KERNELS_AUTO) return preference;
  const char* exception = find_exception(target_class_, *kind, node);
  return exception != nullptr ? Preference{false, exception} : preference;
}

bool PlacementPolicy::is_won_by_xnnpack(const NodeView& node) const {
  return kind_of(node).has_value() && !decide(node).prefers_keel;
}

}  // namespace keel::core
