#include "subgraph_builder/xnnpack/support.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "subgraph_builder/ops/convolution.h"
#include "subgraph_builder/ops/elementwise.h"
#include "subgraph_builder/ops/matmul.h"
#include "subgraph_builder/ops/normalization.h"
#include "subgraph_builder/ops/pooling.h"
#include "subgraph_builder/ops/reduction.h"
#include "subgraph_builder/ops/resize.h"

namespace keel::core {
namespace {

using Objection = const char*;
using Rule = Objection (*)(const NodeView&);

constexpr size_t kMostDimensions = 6;
// Window sizes are 32-bit there, and a product of two must fit.
constexpr int64_t kLargestWindow = 1 << 15;
// The widest tile of the f32 matrix kernels.
constexpr int64_t kWidestTile = 32;

constexpr Objection kTypes = "XNNPACK does not take these types";
constexpr Objection kScales = "the quantization scales are outside XNNPACK's range";
constexpr Objection kFloatPools = "XNNPACK's float pools turn NaN into an infinity";
constexpr Objection kWindow = "XNNPACK mishandles this window";

bool is_float(const Value& value) { return value.type == DType::kFloat32; }

bool is_usable_scale(float scale) { return std::isnormal(scale) && scale > 0; }

bool is_8_bit(const Value& value) {
  if (!value.is_per_tensor() || !is_usable_scale(value.scale())) return false;
  const int32_t zero = value.zero_point();
  return (value.type == DType::kInt8 && zero >= -128 && zero <= 127) ||
         (value.type == DType::kUint8 && zero >= 0 && zero <= 255);
}

bool is_within(float ratio, float lowest, float limit) { return ratio >= lowest && ratio < limit; }

bool is_tame(const WindowGeometry& window) {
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
  for (const float scale : weights.quantization->scales) {
    if (!is_usable_scale(input.scale() * scale) ||
        !is_within(input.scale() * scale / output.scale(), 0x1p-32F, 256)) {
      return kScales;
    }
  }
  return nullptr;
}

Objection weighted_sum(const NodeView& node, size_t input_index, size_t bias_index) {
  const Value& input = node.input(input_index);
  const Value& weights = node.input(1);
  const Value* bias = node.has_input(bias_index) ? &node.input(bias_index) : nullptr;
  if (!weights.is_constant() || (bias != nullptr && !bias->is_constant())) {
    return "XNNPACK needs constant weights";
  }
  if (const Quantization* q = weights.quantization.get()) {
    if (q->kind == Quantization::Kind::kBlockwise)
      return "XNNPACK would round block scales to bfloat16";
    if (!std::ranges::all_of(q->scales, is_usable_scale)) return kScales;
    if (weights.type != DType::kUint8 &&
        std::ranges::any_of(q->zero_points, [](int32_t z) { return z != 0; })) {
      return "XNNPACK ignores the zero point of signed weights";
    }
  }
  if (!is_float(input)) return quantized_weighted_sum(input, weights, bias, node.output());
  const bool takes_weights = is_float(weights) || weights.type == DType::kInt8;
  return takes_weights && is_float(node.output()) && (bias == nullptr || is_float(*bias)) ? nullptr
                                                                                          : kTypes;
}

Objection convolution(const NodeView& node) {
  if (const Objection objection = weighted_sum(node, 0, 2)) return objection;
  const ConvGeometry g = conv_geometry(node);
  return is_tame(g.height) && is_tame(g.width) ? nullptr : kWindow;
}

Objection transposed_convolution(const NodeView& node) {
  if (const Objection objection = weighted_sum(node, 2, 3)) return objection;
  const ConvGeometry g = conv_geometry(node);
  const auto is_regular = [](const WindowGeometry& window, int64_t input) {
    const int64_t reach = (input - 1) * window.stride + window.extent();
    const int64_t adjustment = window.input + window.pad_before + window.pad_after - reach;
    return is_tame(window) && window.output == input && adjustment >= 0 &&
           adjustment < window.stride && window.input >= window.stride;
  };
  const Shape& input = node.input(2).shape;
  return is_regular(g.height, input[1]) && is_regular(g.width, input[2]) ? nullptr : kWindow;
}

Objection fully_connected(const NodeView& node) {
  if (node.attributes<FullyConnectedAttributes>().shuffled_weights || node.input(1).rank() != 2) {
    return "XNNPACK does not take this layout of weights";
  }
  if (is_float(node.input(1)) && node.input(1).shape[0] < kWidestTile) {
    return "XNNPACK's kernel for narrow outputs is slow and loses NaN";
  }
  return weighted_sum(node, 0, 2);
}

Objection batch_matmul(const NodeView& node) {
  if (node.attributes<BatchMatMulAttributes>().transpose_a) {
    return "XNNPACK ignores a transposed first operand";
  }
  return is_float(node.input(1)) ? float_only(node) : kTypes;
}

Objection max_pool(const NodeView& node) {
  const PoolGeometry g = pool_geometry(node);
  const auto is_regular = [](const WindowGeometry& window) {
    return is_tame(window) && window.stride <= window.taps;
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
  if (!node.input(1).is_constant()) return "XNNPACK needs constant axes";
  constexpr int64_t kMostTerms = 1 << 15;
  if (node.input(0).elements() / kMostTerms > node.output().elements()) {
    return "XNNPACK's sums drift over so many terms";
  }
  return reduced_axes(node).empty() ? "there is no axis to reduce" : float_only(node);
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
    return "XNNPACK makes NaN of -0 unless the slopes are finite";
  }
  return arithmetic(node);
}

Objection leaky_relu(const NodeView& node) {
  if (!std::isfinite(node.attributes<LeakyReluAttributes>().alpha))
    return "XNNPACK needs a finite slope";
  return float_only(node);
}

Objection dequantize(const NodeView& node) {
  return is_8_bit(node.input(0)) && is_float(node.output()) ? nullptr : kTypes;
}

Objection rearrangement(const NodeView& node) {
  if (node.input_count() > 1 && !node.input(1).is_constant())
    return "XNNPACK needs a constant layout";
  return float_or_8_bit(node);
}

Rule rule_for(Op op) {
  switch (op) {
    case Op::CONV_2D:
    case Op::DEPTHWISE_CONV_2D: return convolution;
    case Op::TRANSPOSE_CONV: return transposed_convolution;
    case Op::FULLY_CONNECTED: return fully_connected;
    case Op::BATCH_MATMUL: return batch_matmul;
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
    case Op::LOGISTIC:
    case Op::NEG:
    case Op::RELU6:
    case Op::RELU_0_TO_1:
    case Op::RELU_N1_TO_1:
    case Op::RELU:
    case Op::ROUND:
    case Op::SQUARE:
    case Op::TANH: return float_only;
    case Op::LEAKY_RELU: return leaky_relu;
    case Op::DEQUANTIZE: return dequantize;
    case Op::PAD:
    case Op::TRANSPOSE:
    case Op::DEPTH_TO_SPACE:
    case Op::SPACE_TO_DEPTH: return rearrangement;
    default: return nullptr;
  }
}

Objection why_no_rule(Op op) {
  switch (op) {
    case Op::AVERAGE_POOL_2D: return kFloatPools;
    case Op::GELU:
    case Op::HARD_SWISH:
    case Op::LOG:
    case Op::MAXIMUM:
    case Op::MINIMUM:
    case Op::QUANTIZE:
    case Op::RSQRT:
    case Op::SQRT: return "XNNPACK gets its special values wrong";
    case Op::CONCATENATION:
    case Op::RESHAPE:
    case Op::SLICE:
    case Op::SPLIT:
    case Op::STRIDED_SLICE:
    case Op::VIEW: return "it is a plain copy";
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
  const Clamp clamp = node.activation();
  if (!(clamp.min < clamp.max)) return "XNNPACK refuses an activation with one value";
  return rule(node);
}

}  // namespace keel::core
