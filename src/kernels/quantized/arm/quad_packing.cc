#include "src/kernels/quantized/arm/quad_packing.h"

#if defined(__aarch64__)
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace keel::core::quantized::arm {
namespace {

// Lines that share quads are a dilation apart, and all the quads between them must be kept.
constexpr int64_t kLongestSharedDilation = 4;

class QuadPacker {
 public:
  QuadPacker(const NodeView& node, const ConvGeometry& geometry, const QuadTiling& tiling)
      : geometry_(geometry),
        tiling_(tiling),
        taps_(geometry.height.taps * geometry.width.taps),
        weights_(node.input(1)),
        scaling_(*ChannelScaling::of(node, taps_)),
        zero_point_(Encoding::of(node.input(0))->zero_point),
        range_(ByteRange::of(node.output(), node.activation())) {}

  // Of the chunk that starts at element `first` of a line.
  ChunkForm form_of(int64_t first) const {
    bool can_rectify = range_.min == 0 && range_.max == 255;
    bool can_center = can_rectify;
    uint8_t passes = 1;
    for (int64_t i = first; i < first + kChunkElements; ++i) {
      const int64_t channel = i % geometry_.output_channels;
      int64_t largest = std::abs(int64_t{scaling_.biases[channel]});
      for (int64_t tap = 0; tap < taps_; ++tap) {
        const int32_t weight = weights_.at(tap, channel);
        largest += std::abs(weight) * std::max(zero_point_, 255 - zero_point_);
        passes = std::max<uint8_t>(
            passes, weight < 0 ? ceil_div(-weight, -INT8_MIN) : ceil_div(weight, INT8_MAX));
      }
      const float scale = scaling_.scales[channel];
      const bool has_short_steps = static_cast<float>(largest) * std::abs(scale) < INT16_MAX - 512;
      can_rectify = can_rectify && has_short_steps && scale > 0 && largest < 1 << 23;
      can_center = can_center && has_short_steps && largest < 1 << 22;
    }
    if (can_rectify && range_.zero_point == 0) return {QuadRounding::kRectified, passes};
    return {can_center ? QuadRounding::kCentered : QuadRounding::kConverted, passes};
  }

  // `chunk` starts as zeros.
  void pack(int64_t first, ChunkForm form, int64_t shift, std::byte* chunk) const {
    constexpr int64_t kTapBytes = kChunkElements * kQuadBytes;
    const float origin = form.rounding == QuadRounding::kRectified  ? kRectifiedOrigin
                         : form.rounding == QuadRounding::kCentered ? kCenteredOrigin
                                                                    : 0;
    ChunkHeader header{};
    for (int64_t lane = 0; lane < kChunkElements; ++lane) {
      const int64_t channel = (first + lane) % geometry_.output_channels;
      int64_t initial = int64_t{scaling_.biases[channel]} + std::bit_cast<int32_t>(origin);
      for (int64_t tap = 0; tap < taps_; ++tap) {
        const int64_t y = tap / geometry_.width.taps + shift;
        const int64_t x = tap % geometry_.width.taps;
        const int64_t quad = y / tiling_.height * tiling_.columns + x / tiling_.width;
        std::byte* to = chunk + sizeof(header) + quad * kTapBytes + lane * kQuadBytes +
                        y % tiling_.height + x % tiling_.width;
        int32_t weight = weights_.at(tap, channel);
        initial -= weight * (zero_point_ - 128);
        for (; weight != 0; to += tiling_.taps() * kTapBytes) {
          const int32_t part = std::clamp(weight, INT8_MIN, INT8_MAX);
          *to = static_cast<std::byte>(part);
          weight -= part;
        }
      }
      header.initial_sums[lane] = static_cast<int32_t>(initial);
      header.scales[lane] = scaling_.scales[channel];
      header.scaled_origins[lane] = -kRectifiedOrigin * scaling_.scales[channel];
    }
    std::memcpy(chunk, &header, sizeof(header));
  }

 private:
  const ConvGeometry& geometry_;
  const QuadTiling& tiling_;
  int64_t taps_;
  DepthwiseWeights weights_;
  ChannelScaling scaling_;
  int32_t zero_point_;
  ByteRange range_;
};

}  // namespace

QuadTiling::QuadTiling(const ConvGeometry& geometry) {
  const WindowGeometry& y = geometry.height;
  const WindowGeometry& x = geometry.width;
  const bool is_upright = ceil_div(y.taps, 4) * x.taps <= y.taps * ceil_div(x.taps, 4);
  height = is_upright ? 4 : 1;
  width = 4 / height;
  rows = ceil_div(y.taps, height);
  columns = ceil_div(x.taps, width);
  const bool has_spare_row = y.taps % height != 0;
  shifts = has_spare_row && y.stride == 1 && y.dilation <= kLongestSharedDilation ? 2 : 1;
}

PackedQuads::PackedQuads(const KernelRequest& node, const ConvGeometry& geometry,
                         const QuadTiling& tiling) {
  const QuadPacker packer(node, geometry, tiling);
  const int64_t period = channel_period(geometry, kChunkElements);
  for (int64_t first = 0; first < period; first += kChunkElements) {
    shift_bytes += forms.emplace_back(packer.form_of(first)).bytes(tiling.taps());
  }
  const Digest key = digest_of("Arm depthwise quads", fingerprint(node.input(1)),
                               node.has_input(2) ? fingerprint(node.input(2)) : Digest{},
                               fingerprint(node.input(0).like({})),
                               fingerprint(node.output().like({})), node.activation().min,
                               node.activation().max, geometry.width.taps, tiling.shifts, period);
  const int64_t bytes = tiling.shifts * shift_bytes;
  chunks = node.weights.find_or_create(key, WeightCache::Kind::kPacked, bytes, [&](std::byte* to) {
    std::memset(to, 0, bytes);
    for (int64_t shift = 0; shift < tiling.shifts; ++shift) {
      for (int64_t i = 0; i < std::ssize(forms); ++i) {
        packer.pack(i * kChunkElements, forms[i], shift, to);
        to += forms[i].bytes(tiling.taps());
      }
    }
  });
}

}  // namespace keel::core::quantized::arm
#endif
