#include "subgraph_builder/xnnpack/support.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/platform/target.h"
#include "subgraph_builder/ops/convolution.h"
#include "subgraph_builder/ops/elementwise.h"
#include "subgraph_builder/ops/matmul.h"
#include "subgraph_builder/ops/normalization.h"
#include "subgraph_builder/ops/pooling.h"
#include "subgraph_builder/ops/reduction.h"
#include "subgraph_builder/ops/resize.h"
#include "subgraph_builder/ops/slicing.h"

namespace keel::core {
namespace {

using Objection = const char*;
using Rule = Objection (*)(const NodeView&);

constexpr size_t kMostDimensions = 6;
// Window sizes are 32-bit there, and a product of two must fit.
constexpr int64_t kLargestWindow = 1 << 15;
// A float layer with fewer outputs leaves most lanes of the usual kernel idle.
constexpr int64_t kFewestOutputs = 8;
constexpr int64_t kSmallestBlock = 32;
// XNNPACK joins five parts at a time, so more than these would be copied three times.
constexpr size_t kMostJoinedParts = 25;
constexpr int64_t kMostTerms = 1 << 15;

constexpr Objection kTypes = "XNNPACK does not take these types";
constexpr Objection kScales = "the quantization scales are outside XNNPACK's range";
constexpr Objection kFloatPools = "XNNPACK's float pools turn NaN into an infinity";
constexpr Objection kPlainCopy = "it is a plain copy";
constexpr Objection kBlocks = "XNNPACK takes only int4 blocks of a multiple of 32";
constexpr Objection kDrift = "XNNPACK's sums drift over so many terms";
constexpr Objection kInt8Mean = "XNNPACK's int8 mean crashes on old x86 CPUs";
constexpr Objection kSlopes = "XNNPACK makes NaN of -0 unless the slopes are finite";
constexpr Objection kWindow = "XNNPACK mishandles this window";

// XNNPACK picks its kernels for this machine, whatever the plan's target.
bool is_x86_without(Feature feature) {
  return host_target().has(Feature::kSse2) && !host_target().has(feature);
}

bool is_float(const Value& value) { return value.type == DType::kFloat32; }

bool is_usable_scale(float scale) { return std::isnormal(scale) && scale > 0; }

bool is_8_bit(const Value& value) {
  if (!value.is_per_tensor() || !is_usable_scale(value.scale())) return false;
  const int32_t zero = value.zero_point();
  return (value.type == DType::kInt8 && zero >= -128 && zero <= 127) ||
         (value.type == DType::kUint8 && zero >= 0 && zero <= 255);
}

// XNNPACK asserts such bounds on the ratios of scales, and a release build checks few of them.
bool is_within(float ratio, float lowest, float limit) { return ratio >= lowest && ratio < limit; }

bool fits_32_bits(const WindowGeometry& window) {
  return window.extent() < kLargestWindow && window.stride < kLargestWindow &&
         window.pad_before < kLargestWindow && window.pad_after < kLargestWindow &&
         window.input < kLargestWindow * kLargestWindow;
}

Objection float_only(const NodeView& node) {
  return is_float(node.input(0)) && is_float(node.output()) ? nullptr : kTypes;
}

// For operators that keep their input's encoding.
Objection float_or_8_bit(const NodeView& node) {
  const Value& input = node.input(0);
  return (is_float(input) || is_8_bit(input)) && same_encoding(input, node.output()) ? nullptr
                                                                                     : kTypes;
}

Objection quantized_weighted_sum(const Value& input, const Value& weights, const Value* bias,
                                 const Value& output) {
  if (!is_8_bit(input) || !is_8_bit(output) || output.type != input.type ||
      weights.type != input.type || (bias != nullptr && bias->type != DType::kInt32) ||
      (input.type == DType::kUint8 && !is_8_bit(weights))) {
    return kTypes;
  }
  // Lowering raises the scales of int8 channels that are too small to matter.
  const float least = input.type == DType::kInt8 ? 0x1p-32F * output.scale() / input.scale() : 0.0F;
  const float least_ratio = input.type == DType::kInt8 ? 0.0F : 0x1p-32F;
  for (const float given : weights.quantization->scales) {
    const float scale = std::max(given, least);
    if (!is_usable_scale(scale) || !is_usable_scale(input.scale() * scale) ||
        !is_within(input.scale() * scale / output.scale(), least_ratio, 256)) {
      return kScales;
    }
  }
  return nullptr;
}

Objection int4_weights(const NodeView& node) {
  const Value& weights = node.input(1);
  if (node.op() != Op::FULLY_CONNECTED || weights.shape[1] % 2 != 0) return kTypes;
  if (!weights.is_blockwise()) return nullptr;
  if (weights.quantization->block_size % kSmallestBlock != 0) return kBlocks;
  return is_x86_without(Feature::kAvx2) ? "XNNPACK's kernels for blocks crash without AVX2"
                                        : nullptr;
}

Objection weight_encoding(const Value& weights) {
  const Quantization* q = weights.quantization.get();
  if (q == nullptr) return nullptr;
  if (weights.is_blockwise() && weights.type != DType::kInt4) return kBlocks;
  if (q->scales.has_negative()) return kScales;
  if (weights.type != DType::kUint8 &&
      std::ranges::any_of(q->zero_points, [](int32_t z) { return z != 0; })) {
    return "XNNPACK ignores the zero point of signed weights";
  }
  return nullptr;
}

Objection weighted_sum(const NodeView& node, size_t input_index, size_t bias_index) {
  const Value& input = node.input(input_index);
  const Value& weights = node.input(1);
  const Value* bias = node.has_input(bias_index) ? &node.input(bias_index) : nullptr;
  if (!weights.is_constant() || (bias != nullptr && !bias->is_constant())) {
    return "XNNPACK packs weights once, so they must be constant";
  }
  if (const Objection objection = weight_encoding(weights)) return objection;
  if (!is_float(input)) return quantized_weighted_sum(input, weights, bias, node.output());
  if (!is_float(node.output()) || (bias != nullptr && !is_float(*bias))) return kTypes;
  if (weights.type == DType::kInt4) return int4_weights(node);
  return is_float(weights) || weights.type == DType::kInt8 ? nullptr : kTypes;
}

Objection convolution(const NodeView& node) {
  if (const Objection objection = weighted_sum(node, 0, 2)) return objection;
  const ConvGeometry g = conv_geometry(node);
  return fits_32_bits(g.height) && fits_32_bits(g.width) ? nullptr : kWindow;
}

Objection transposed_convolution(const NodeView& node) {
  if (const Objection objection = weighted_sum(node, 2, 3)) return objection;
  const ConvGeometry g = conv_geometry(node);
  const auto is_regular = [](const WindowGeometry& window, int64_t input) {
    const int64_t reach = (input - 1) * window.stride + window.extent();
    const int64_t adjustment = window.input + window.pad_before + window.pad_after - reach;
    return fits_32_bits(window) && window.output == input && adjustment >= 0 &&
           adjustment < window.stride && window.input >= window.stride;
  };
  const Shape& input = node.input(2).shape;
  return is_regular(g.height, input[1]) && is_regular(g.width, input[2]) ? nullptr : kWindow;
}

Objection fully_connected(const NodeView& node) {
  if (node.attributes<FullyConnectedAttributes>().shuffled_weights || node.input(1).rank() != 2) {
    return "XNNPACK does not take this layout of weights";
  }
  if (is_float(node.input(1)) && node.input(1).shape[0] < kFewestOutputs) {
    return "XNNPACK's kernel for narrow outputs is slow and loses NaN";
  }
  return weighted_sum(node, 0, 2);
}

Objection batch_matmul(const NodeView& node) {
  if (node.attributes<BatchMatMulAttributes>().transpose_a) {
    return "XNNPACK ignores a transposed first operand";
  }
  const Value& a = node.input(0);
  const Value& b = node.input(1);
  if (is_float(b)) return float_only(node);
  if (b.type != DType::kInt8 || !b.is_quantized()) return kTypes;
  if (is_float(a) && b.is_constant()) {
    if (const Objection objection = weight_encoding(b)) return objection;
    return std::ranges::all_of(b.quantization->scales, is_usable_scale) ? float_only(node)
                                                                        : kScales;
  }
  const auto is_convertible = [](const Value& value) { return is_float(value) || is_8_bit(value); };
  return is_convertible(a) && is_8_bit(b) && is_convertible(node.output()) ? nullptr : kTypes;
}

// It has no kernel for SSE2. SSSE3 would do, but a Target does not tell that apart.
bool lacks_mean_of(const Value& input) {
  return input.type == DType::kInt8 && is_x86_without(Feature::kAvx);
}

// Only one that covers the whole image, which is a mean.
Objection average_pool(const NodeView& node) {
  const PoolGeometry g = pool_geometry(node);
  const auto covers_all = [](const WindowGeometry& window) {
    return window.output == 1 && window.taps - window.pad_before >= window.input;
  };
  if (!covers_all(g.height) || !covers_all(g.width) || !node.activation().is_identity())
    return is_float(node.input(0)) ? kFloatPools : kTypes;
  if (lacks_mean_of(node.input(0))) return kInt8Mean;
  return g.height.input * g.width.input > kMostTerms ? kDrift : float_or_8_bit(node);
}

Objection max_pool(const NodeView& node) {
  const PoolGeometry g = pool_geometry(node);
  const auto is_regular = [](const WindowGeometry& window) {
    return fits_32_bits(window) && window.stride <= window.taps;
  };
  if (g.height.taps * g.width.taps == 1 || !is_regular(g.height) || !is_regular(g.width))
    return kWindow;
  return is_float(node.input(0)) ? kFloatPools : float_or_8_bit(node);
}

Objection resize_bilinear(const NodeView& node) {
  if (!node.activation().is_identity()) return "XNNPACK's resize has no activation";
  const Shape& input = node.input(0).shape;
  const Shape& output = node.output().shape;
  if (std::max({input[1], input[2], output[1], output[2]}) >= kLargestWindow) {
    return kWindow;
  }
  return float_or_8_bit(node);
}

Objection softmax(const NodeView& node) {
  if (node.attributes<SoftmaxAttributes>().beta != 1) return "XNNPACK's softmax has no beta";
  return float_only(node);
}

Objection reduction(const NodeView& node) {
  const Value& input = node.input(0);
  const Value& output = node.output();
  if (input.elements() / kMostTerms > output.elements()) return kDrift;
  if (lacks_mean_of(input)) return kInt8Mean;
  if (reduced_axes(node).empty()) return "there is no axis to reduce";
  if (node.op() == Op::MEAN && is_8_bit(input) && is_8_bit(output) && input.type == output.type)
    return is_within(input.scale() / output.scale(), 0x1p-8F, 0x1p8F) ? nullptr : kScales;
  return float_only(node);
}

Objection arithmetic(const NodeView& node) {
  const Value& a = node.input(0);
  const Value& b = node.input(1);
  const Value& output = node.output();
  if (is_float(a) && is_float(b) && is_float(output)) return nullptr;
  const bool is_sum = node.op() == Op::ADD || node.op() == Op::SUB;
  if ((!is_sum && node.op() != Op::MUL) || !is_8_bit(a) || !is_8_bit(b) || !is_8_bit(output) ||
      a.type != b.type || a.type != output.type) {
    return kTypes;
  }
  const bool fits = is_sum ? is_within(a.scale() / output.scale(), 0x1p-10F, 0x1p8F) &&
                                 is_within(b.scale() / output.scale(), 0x1p-10F, 0x1p8F)
                           : is_within(a.scale() * b.scale() / output.scale(), 0x1p-16F, 0x1p8F);
  return fits ? nullptr : kScales;
}

Objection prelu(const NodeView& node) {
  const Value& slopes = node.input(1);
  const auto is_finite = [](float slope) { return std::isfinite(slope); };
  if (is_float(slopes) &&
      (slopes.data == nullptr ||
       !std::all_of(slopes.as<float>(), slopes.as<float>() + slopes.elements(), is_finite))) {
    return kSlopes;
  }
  return arithmetic(node);
}

Objection leaky_relu(const NodeView& node) {
  if (!std::isfinite(node.attributes<LeakyReluAttributes>().alpha)) return kSlopes;
  return float_only(node);
}

// For 8-bit operands XNNPACK makes a table.
Objection activation(const NodeView& node) {
  const Value& input = node.input(0);
  const bool is_table =
      is_8_bit(input) && is_8_bit(node.output()) && input.type == node.output().type;
  return is_table ? nullptr : float_only(node);
}

Objection concatenation(const NodeView& node) {
  if (!node.activation().is_identity()) return "XNNPACK's concatenation has no activation";
  const Value& output = node.output();
  const size_t axis = normalize_axis(node.attributes<JoinAttributes>().axis, output.rank());
  // Contiguous parts are written in their places, where they can be.
  if (outer_size(output.shape, axis) == 1 || node.input_count() < 2 ||
      node.input_count() > kMostJoinedParts) {
    return kPlainCopy;
  }
  const bool keeps_encoding = std::ranges::all_of(
      node.node().inputs, [&](ValueId id) { return same_encoding(node.graph()[id], output); });
  return keeps_encoding ? float_or_8_bit(node) : kTypes;
}

Objection dequantize(const NodeView& node) {
  return is_8_bit(node.input(0)) && is_float(node.output()) ? nullptr : kTypes;
}

Rule rule_for(Op op) {
  switch (op) {
    case Op::CONV_2D:
    case Op::DEPTHWISE_CONV_2D: return convolution;
    case Op::TRANSPOSE_CONV: return transposed_convolution;
    case Op::FULLY_CONNECTED: return fully_connected;
    case Op::BATCH_MATMUL: return batch_matmul;
    case Op::AVERAGE_POOL_2D: return average_pool;
    case Op::MAX_POOL_2D: return max_pool;
    case Op::RESIZE_BILINEAR: return resize_bilinear;
    case Op::SOFTMAX: return softmax;
    case Op::MEAN:
    case Op::SUM: return reduction;
    case Op::ADD:
    case Op::SUB:
    case Op::MUL:
    case Op::DIV:
    case Op::SQUARED_DIFFERENCE: return arithmetic;
    case Op::PRELU: return prelu;
    case Op::ABS:
    case Op::CEIL:
    case Op::ELU:
    case Op::FLOOR:
    case Op::NEG:
    case Op::RELU6:
    case Op::RELU_0_TO_1:
    case Op::RELU_N1_TO_1:
    case Op::RELU:
    case Op::ROUND:
    case Op::SQUARE: return float_only;
    case Op::HARD_SWISH:
    case Op::LOGISTIC:
    case Op::TANH: return activation;
    case Op::CONCATENATION: return concatenation;
    case Op::LEAKY_RELU: return leaky_relu;
    case Op::DEQUANTIZE: return dequantize;
    case Op::PAD:
    case Op::TRANSPOSE:
    case Op::DEPTH_TO_SPACE:
    case Op::SPACE_TO_DEPTH: return float_or_8_bit;
    default: return nullptr;
  }
}

Objection why_no_rule(Op op) {
  switch (op) {
    case Op::GELU:
    case Op::LOG:
    case Op::MAXIMUM:
    case Op::MINIMUM:
    case Op::QUANTIZE:
    case Op::RSQRT:
    case Op::SQRT: return "XNNPACK gets its special values wrong";
    case Op::RESHAPE:
    case Op::SLICE:
    case Op::SPLIT:
    case Op::STRIDED_SLICE:
    case Op::VIEW: return kPlainCopy;
    default: return "XNNPACK has no vectorised form of it";
  }
}

}  // namespace

bool xnnpack_has(Op op) { return rule_for(op) != nullptr; }

const char* xnnpack_objection(const NodeView& node) {
  const Rule rule = rule_for(node.op());
  if (rule == nullptr) return why_no_rule(node.op());
  for (const auto& ids : {std::span<const ValueId>(node.node().inputs),
                          std::span<const ValueId>(node.node().outputs)}) {
    for (const ValueId id : ids) {
      if (id == ValueId::kNone) continue;
      if (node.graph()[id].elements() == 0) return "XNNPACK mishandles empty tensors";
      if (node.graph()[id].rank() > kMostDimensions) return "XNNPACK takes at most 6 dimensions";
    }
  }
  return rule(node);
}

}  // namespace keel::core
