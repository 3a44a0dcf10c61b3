#include "src/kernels/f32/weight_quantization.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <span>

#include "src/kernels/f32/layer_chain.h"

namespace keel::core {
namespace {

// Below these, quantizing the input takes the time that the GEMM saves.
constexpr int64_t kFewestChannels = 32;
constexpr int64_t kShortestK = 64;
constexpr float kLargestStep = 127;

bool gains(const NodeView& node) {
  if (node.op() != Op::FULLY_CONNECTED && node.op() != Op::CONV_2D) return false;
  const std::optional<Layer> layer = as_layer(node);
  return layer && layer->geometry.output_channels >= kFewestChannels &&
         layer->depth() >= kShortestK && (!node.has_input(2) || node.input(2).is_constant());
}

// The bits of floats without their signs are in the order of their sizes, with NaN last.
float scale_of(std::span<const float> channel) {
  int32_t largest = 0;
  for (const float weight : channel) {
    largest = std::max(largest, std::bit_cast<int32_t>(weight) & INT32_MAX);
  }
  return std::max(std::bit_cast<float>(largest) / kLargestStep, std::numeric_limits<float>::min());
}

// Nothing if a weight is infinite or NaN.
std::optional<Value> quantized(const Value& filter, WeightCache& cache) {
  const auto channels = static_cast<size_t>(filter.shape[0]);
  const size_t k = filter.elements() / channels;
  const auto channel = [&](size_t c) { return std::span(filter.as<float>() + c * k, k); };
  const Weights stored = cache.find_or_create(
      digest_of("int8 scales", fingerprint(filter)), WeightCache::Kind::kPacked,
      channels * sizeof(float), [&](std::byte* to) {
        for (size_t c = 0; c < channels; ++c)
          reinterpret_cast<float*>(to)[c] = scale_of(channel(c));
      });
  const std::span scales(stored.as<float>(), channels);
  if (!std::ranges::all_of(scales, [](float scale) { return std::isfinite(scale); })) return {};

  Value result{.type = DType::kInt8, .shape = filter.shape};
  result.quantization = std::make_shared<const Quantization>(
      Quantization{.kind = Quantization::Kind::kPerChannel,
                   .scales = Scales(std::vector<float>(scales.begin(), scales.end())),
                   .zero_points = std::vector<int32_t>(channels)});
  derive_constant(
      result, digest_of("int8 weights", fingerprint(filter)), cache, [&](std::byte* to) {
        auto* steps = reinterpret_cast<int8_t*>(to);
        for (size_t c = 0; c < channels; ++c) {
          const float factor = 1 / scales[c];
          for (const float weight : channel(c)) {
            *steps++ = static_cast<int8_t>(weight * factor + std::copysign(0.5F, weight));
          }
        }
      });
  return result;
}

}  // namespace

void quantize_weights(Graph& graph, const PassContext& context) {
  if (context.optimizations.precision() != KEEL_PRECISION_DYNAMIC_INT8) return;
  for (Node& node : graph.nodes) {
    if (!gains({graph, node})) continue;
    if (std::optional<Value> weights = quantized(graph[node.inputs[1]], context.weights)) {
      node.inputs[1] = graph.add(std::move(*weights));
    }
  }
}

}  // namespace keel::core
