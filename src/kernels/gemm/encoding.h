// The integer kernels treat every byte as unsigned: an int8 becomes the uint8 that is 128
// larger by a flip of its top bit. One body of code then serves both types.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "subgraph_builder/graph/node_view.h"

namespace keel::core::quantized {

// real = scale * ((byte ^ flip) - zero_point)
struct Encoding {
  float scale = 1;
  uint8_t zero_point = 0;
  uint8_t flip = 0;

  // Nothing unless the value is int8 or uint8, with one scale and a zero point within its range.
  static std::optional<Encoding> of(const Value& value);

  // The byte that stands for zero.
  uint8_t zero() const { return zero_point ^ flip; }
};

// Requantizer's rule: byte = clamp(steps + zero_point, min, max) ^ flip
struct ByteRange {
  uint8_t zero_point = 0;
  uint8_t min = 0;
  uint8_t max = 0;
  uint8_t flip = 0;

  // For a value that has an Encoding.
  static ByteRange of(const Value& output, Clamp activation);
};

// The Encoding of the first channel of weights of up to 8 bits. Nothing unless they are constant,
// and all their channels or blocks have the same zero point.
std::optional<Encoding> filter_encoding(const Value& filter);

// The scale of one output channel of weights that are not blockwise.
float channel_scale(const Value& filter, int64_t channel);

// Whether the node has no bias, or a known one of one of these types with no zero point.
bool has_plain_bias(const NodeView& node, TypeSet types);

// Whether a weighted sum goes from floats to floats, with a plain bias.
bool is_dynamic_range(const NodeView& node);

// A channel whose total or steps can overflow an int32 with any bias and scale that give its bytes.
struct OddChannel {
  int64_t index;
  int64_t bias;
  float scale;
};

// From the sums of a node with 8-bit input and output to steps of that output, for each channel:
//   steps = float(sum + bias) * scale
struct ChannelScaling {
  std::vector<int32_t> biases;
  std::vector<float> scales;
  std::vector<OddChannel> odd_channels;  // Their entries above are zeros.

  // Both the total and the steps of any sum with a channel's `k` weights fit an int32. A channel
  // for which the file's own bias and scale would not gets others that give the same bytes. Nothing
  // if there are none, or unless the bias is a constant of plain integers.
  static std::optional<ChannelScaling> of(const NodeView& node, int64_t k);
  // For a kernel that computes odd channels apart. The bias must be plain.
  static ChannelScaling with_odd_channels(const NodeView& node, int64_t k);
};

}  // namespace keel::core::quantized
