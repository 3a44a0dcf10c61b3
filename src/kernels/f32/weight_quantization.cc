#include "src/kernels/f32/weight_quantization.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "src/kernels/common/scalar_math.h"
#include "src/kernels/f32/layer_chain.h"
#include "subgraph_builder/passes/layer_precisions.h"

namespace keel::core {
namespace {

constexpr float kLargestStep = 127;

float scale_of(std::span<const float> channel) {
  return std::max(largest_magnitude(channel) / kLargestStep, std::numeric_limits<float>::min());
}

// The weights of one output channel after another, for an input that may be balanced.
class ChannelReader {
 public:
  ChannelReader(const Value& filter, const ChannelBalance* balance)
      : filter_(filter), k_(filter.elements() / filter.shape[0]), balance_(balance) {}

  size_t channels() const { return filter_.shape[0]; }
  Digest identity() const {
    return balance_ != nullptr ? fingerprint(filter_).with(balance_->factors)
                               : fingerprint(filter_);
  }
  std::span<const float> stored(size_t channel) const {
    return {filter_.as<float>() + channel * k_, k_};
  }
  // Valid until the next call.
  std::span<const float> read(size_t channel) {
    if (balance_ == nullptr) return stored(channel);
    buffer_.resize(k_);
    std::ranges::transform(stored(channel), balance_->factors, buffer_.begin(), std::divides());
    return buffer_;
  }

 private:
  const Value& filter_;
  size_t k_;
  const ChannelBalance* balance_;
  std::vector<float> buffer_;
};

// Nothing if a weight is infinite or NaN.
std::optional<Value> quantized(const Value& filter, const ChannelBalance* balance,
                               WeightCache& cache) {
  ChannelReader reader(filter, balance);
  const size_t channels = reader.channels();
  const Weights stored =
      cache.find_or_create(digest_of("int8 scales", reader.identity()), WeightCache::Kind::kPacked,
                           channels * sizeof(float), [&](std::byte* to) {
                             for (size_t c = 0; c < channels; ++c)
                               reinterpret_cast<float*>(to)[c] = scale_of(reader.read(c));
                           });
  const std::span scales(stored.as<float>(), channels);
  if (!std::ranges::all_of(scales, [](float scale) { return std::isfinite(scale); })) return {};

  Value result{.type = DType::kInt8, .shape = filter.shape};
  result.quantization = std::make_shared<const Quantization>(
      Quantization{.kind = Quantization::Kind::kPerChannel,
                   .scales = Scales(std::vector<float>(scales.begin(), scales.end())),
                   .zero_points = std::vector<int32_t>(channels)});
  derive_constant(result, digest_of("int8 weights", reader.identity()), cache, [&](std::byte* to) {
    auto* steps = reinterpret_cast<int8_t*>(to);
    for (size_t c = 0; c < channels; ++c) {
      const float factor = 1 / scales[c];
      for (const float weight : reader.read(c)) {
        *steps++ = static_cast<int8_t>(weight * factor + std::copysign(0.5F, weight));
      }
    }
  });
  return result;
}

// The bias with what the offsets took from each sum.
Value balanced_bias(const NodeView& layer, const ChannelBalance& balance, WeightCache& cache) {
  const ChannelReader reader(layer.input(1), nullptr);
  const Value* bias = layer.has_input(2) ? &layer.input(2) : nullptr;
  const Digest identity = digest_of("balanced bias", reader.identity(), balance.offsets,
                                    bias != nullptr ? fingerprint(*bias) : Digest{});
  Value result{.shape = {layer.input(1).shape[0]}};
  const auto fill = [&](std::byte* to) {
    for (size_t c = 0; c < reader.channels(); ++c) {
      const std::span<const float> weights = reader.stored(c);
      double sum = bias != nullptr ? bias->as<float>()[c] : 0;
      for (size_t k = 0; k < weights.size(); ++k) sum += double{weights[k]} * balance.offsets[k];
      reinterpret_cast<float*>(to)[c] = static_cast<float>(sum);
    }
  };
  result.set_constant(
      identity, cache.find_or_create(identity, WeightCache::Kind::kPacked, result.bytes(), fill));
  return result;
}

bool can_balance(const NodeView& layer, const ChannelBalance& balance) {
  const Value& weights = layer.input(1);
  const bool has_plain_bias =
      !layer.has_input(2) ||
      (layer.input(2).type == DType::kFloat32 && layer.input(2).elements() == weights.shape[0]);
  return layer.op() == Op::FULLY_CONNECTED && has_plain_bias && layer.input(0).rank() > 0 &&
         layer.input(0).shape.back() == weights.shape[1] &&
         std::ssize(balance.factors) == weights.shape[1];
}

class WeightQuantizer {
 public:
  WeightQuantizer(Graph& graph, const PassContext& context) : graph_(graph), context_(context) {}

  void run() {
    for (Node& node : std::exchange(graph_.nodes, {})) {
      if (is_large_float_layer({graph_, node}) && as_layer({graph_, node})) quantize(node);
      graph_.nodes.push_back(std::move(node));
    }
  }

 private:
  void quantize(Node& node) {
    const auto [precision, given] = precision_of(node, context_.optimizations);
    if (precision != KEEL_PRECISION_DYNAMIC_INT8) return;
    const ChannelBalance* balance =
        given && can_balance({graph_, node}, *given) ? given.get() : nullptr;
    std::optional<Value> weights = quantized(graph_[node.inputs[1]], balance, context_.weights);
    if (!weights) return;
    if (balance != nullptr) {
      const ValueId bias = graph_.add(balanced_bias({graph_, node}, *balance, context_.weights));
      node.inputs = {balanced_input(node, *balance), ValueId::kNone, bias};
    }
    node.inputs[1] = graph_.add(std::move(*weights));
  }

  // The query, key and value projections share theirs.
  ValueId balanced_input(const Node& layer, const ChannelBalance& balance) {
    const Digest digest = digest_of(layer.inputs[0], balance.offsets, balance.factors);
    const auto [found, is_new] = balanced_inputs_.try_emplace(digest);
    if (is_new)
      found->second =
          apply(Op::MUL, apply(Op::SUB, layer.inputs[0], balance.offsets), balance.factors);
    return found->second;
  }

  ValueId apply(Op op, ValueId input, const std::vector<float>& by_channel) {
    const ValueId operand =
        graph_.add(small_constant(DType::kFloat32, {std::ssize(by_channel)}, by_channel.data()));
    const ValueId output = graph_.add(graph_[input].like(graph_[input].shape));
    graph_.nodes.push_back({.op = op, .inputs = {input, operand}, .outputs = {output}});
    return output;
  }

  Graph& graph_;
  const PassContext& context_;
  std::unordered_map<Digest, ValueId, Digest::Hash> balanced_inputs_;
};

}  // namespace

void quantize_weights(Graph& graph, const PassContext& context) {
  const keel_precision precision = context.optimizations.precision();
  if (precision == KEEL_PRECISION_DYNAMIC_INT8 || precision == KEEL_PRECISION_TUNED)
    WeightQuantizer(graph, context).run();
}

}  // namespace keel::core
