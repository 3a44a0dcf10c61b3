#include "src/kernels/gemm/encoding.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "src/kernels/common/requantize.h"

namespace keel::core::quantized {
namespace {

std::optional<Encoding> first_encoding(const Value& value) {
  const int32_t flip = value.type == DType::kUint8 ? 0 : 128;
  const int64_t zero_point = int64_t{value.zero_point()} + flip;
  if (zero_point < 0 || zero_point > 255) return std::nullopt;
  return Encoding{value.scale(), static_cast<uint8_t>(zero_point), static_cast<uint8_t>(flip)};
}

// How one channel's sums become steps.
struct Channel {
  int64_t bias;
  float scale;

  // Whether sums up to `reach` in magnitude overflow nothing.
  bool holds(int64_t reach) const {
    constexpr double kLimit = 0x1p31 - 0x1p10;  // With room for the rounding of floats.
    const double largest = static_cast<double>(reach) + std::abs(static_cast<double>(bias));
    return largest < kLimit && largest * std::abs(scale) < kLimit;
  }

  int32_t result(int64_t sum, const Requantizer& range) const {
    return range(static_cast<float>(static_cast<double>(sum) + static_cast<double>(bias)) * scale);
  }

  // The least sum within `reach` that has the result of the greatest.
  int64_t last_change(int64_t reach, const Requantizer& range) const {
    const int32_t last = result(reach, range);
    int64_t low = -reach;
    for (int64_t high = reach; low < high;) {
      const int64_t middle = std::midpoint(low, high);
      if (result(middle, range) == last) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    return low;
  }
};

// The greatest magnitude that a sum with one channel's weights can have.
int64_t reach_of(const NodeView& node, int64_t channel, int64_t k) {
  const Value& filter = node.input(1);
  if (node.op() == Op::BATCH_MATMUL) return 255 * 255 * k;  // Its weights may change.
  if (element_bits(filter.type) < 8) return 255 * (15 + std::abs(filter.zero_point())) * k;
  const bool is_depthwise = node.op() == Op::DEPTHWISE_CONV_2D;
  int64_t total = 0;
  for (int64_t i = 0; i < k; ++i) {
    const int64_t index = is_depthwise ? i * node.output().shape.back() + channel : channel * k + i;
    total += std::abs(load_integer(filter.type, filter.data, index) - filter.zero_point());
  }
  return 255 * total;
}

// A channel that holds sums up to `reach`, and gives the results of `odd` for all of them.
std::optional<Channel> equivalent(Channel odd, int64_t reach, const Requantizer& range) {
  // From this scale on, every total but 0 saturates.
  const Channel capped{odd.bias, std::clamp(odd.scale, -256.0F, 256.0F)};
  if (capped.holds(reach)) return capped;

  // Converters leave a dead channel with a huge bias and a tiny scale. It has one result, or two
  // neighbours. A smaller bias can give those too, and is then moved to change at the same sum.
  const int32_t first = odd.result(-reach, range);
  const int32_t last = odd.result(reach, range);
  if (std::abs(last - first) > 1) return std::nullopt;
  float steps = static_cast<float>(first + last - 2 * range.zero_point) / 2;
  if (steps == 0) return Channel{0, 0};
  if (first == last && first == range.min) steps = -512;
  if (first == last && first == range.max) steps = 512;
  const int64_t bias = (steps < 0) == (last < first) ? 1 << 30 : -(1 << 30);
  Channel other{bias, steps / static_cast<float>(bias)};
  if (first != last) other.bias += other.last_change(reach, range) - odd.last_change(reach, range);
  const bool agrees = other.result(-reach, range) == first && other.result(reach, range) == last &&
                      other.last_change(reach, range) == odd.last_change(reach, range);
  return agrees && other.holds(reach) ? std::optional(other) : std::nullopt;
}

}  // namespace

std::optional<Encoding> Encoding::of(const Value& value) {
  if (!TypeSet{DType::kInt8, DType::kUint8}.contains(value.type) || !value.is_per_tensor()) {
    return std::nullopt;
  }
  return first_encoding(value);
}

ByteRange ByteRange::of(const Value& output, Clamp activation) {
  const Requantizer range = Requantizer::of(output, activation);
  const uint8_t flip = output.type == DType::kUint8 ? 0 : 128;
  return {static_cast<uint8_t>(range.zero_point + flip), static_cast<uint8_t>(range.min + flip),
          static_cast<uint8_t>(range.max + flip), flip};
}

std::optional<Encoding> filter_encoding(const Value& filter) {
  if (!(TypeSet{DType::kInt8, DType::kUint8} | kPackedTypes).contains(filter.type) ||
      !filter.is_constant() || !filter.is_quantized()) {
    return std::nullopt;
  }
  const auto is_shared = [first = filter.zero_point()](int32_t each) { return each == first; };
  if (!std::ranges::all_of(filter.quantization->zero_points, is_shared)) return std::nullopt;
  return first_encoding(filter);
}

float channel_scale(const Value& filter, int64_t channel) {
  return filter.quantization->scales[filter.is_per_tensor() ? 0 : channel];
}

bool has_plain_bias(const NodeView& node, TypeSet types) {
  if (!node.has_input(2)) return true;
  const Value& bias = node.input(2);
  return bias.data != nullptr && types.contains(bias.type) &&
         (!bias.is_quantized() ||
          std::ranges::all_of(bias.quantization->zero_points, [](int32_t z) { return z == 0; }));
}

bool is_dynamic_range(const NodeView& node) {
  return node.input(0).type == DType::kFloat32 && !node.input(0).is_quantized() &&
         node.output().type == DType::kFloat32 && has_plain_bias(node, {DType::kFloat32});
}

std::optional<ChannelScaling> ChannelScaling::of(const NodeView& node, int64_t k) {
  if (!has_plain_bias(node, kIntegerTypes)) return std::nullopt;
  ChannelScaling result = with_odd_channels(node, k);
  if (!result.odd_channels.empty()) return std::nullopt;
  return result;
}

ChannelScaling ChannelScaling::with_odd_channels(const NodeView& node, int64_t k) {
  const int64_t channels = node.output().shape.back();
  const float input_scale = node.input(0).scale();
  const float output_scale = node.output().scale();
  const Value& filter = node.input(1);
  const Value* biases = node.has_input(2) ? &node.input(2) : nullptr;
  ChannelScaling result{std::vector<int32_t>(channels), std::vector<float>(channels)};
  for (int64_t c = 0; c < channels; ++c) {
    const Channel given{biases != nullptr ? load_integer(biases->type, biases->data, c) : 0,
                        input_scale * channel_scale(filter, c) / output_scale};
    const std::optional<Channel> channel =
        given.holds(255 * 255 * k) ? given
                                   : equivalent(given, reach_of(node, c, k),
                                                Requantizer::of(node.output(), node.activation()));
    if (!channel) {
      result.odd_channels.push_back({c, given.bias, given.scale});
      continue;
    }
    result.biases[c] = static_cast<int32_t>(channel->bias);
    result.scales[c] = channel->scale;
  }
  return result;
}

}  // namespace keel::core::quantized
