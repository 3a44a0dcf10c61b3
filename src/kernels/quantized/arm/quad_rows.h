// The inner loops of depthwise convolutions by dot products. Quads and weights are signed bytes.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

#include "src/kernels/gemm/encoding.h"

namespace keel::core::quantized::arm {

inline constexpr int64_t kChunkElements = 16;
inline constexpr int64_t kQuadBytes = 4;
inline constexpr int kSlidingTaps = 5;

// How sums become steps of the output. All three give the same result where they apply. The first
// two avoid the instructions that convert, which many cores run at a quarter of an addition's rate:
// their sums start from the bits of a float near which floats are 1 apart, and so are floats
// already. Their steps must fit an int16, and no activation may narrow the type's range.
enum class QuadRounding : uint8_t {
  // For an output whose zero point is its lowest value, and sums up to 2^23. One multiply-add takes
  // off the origin and scales. It is wrong for negative sums, which all give that lowest value.
  kRectified,
  // For sums within 2^22 of zero.
  kCentered,
  kConverted,
};

inline constexpr float kRectifiedOrigin = 0x1p23F;
inline constexpr float kCenteredOrigin = 0x1.8p23F;

// A chunk is the part of a packed filter that serves 16 outputs. The quads of its weights follow
// this header: 16 for each tap, for each pass.
struct ChunkHeader {
  int32_t initial_sums[kChunkElements];
  float scales[kChunkElements];
  float scaled_origins[kChunkElements];  // -kRectifiedOrigin * scale
};

struct ChunkForm {
  QuadRounding rounding;
  // Weights that exceed an int8 once their zero point is off are the sum of several that do not.
  uint8_t passes;

  int64_t bytes(int64_t taps) const {
    return static_cast<int64_t>(sizeof(ChunkHeader)) + passes * taps * kChunkElements * kQuadBytes;
  }
};

struct QuadFilter {
  const std::byte* chunks;
  std::span<const ChunkForm> forms;  // After these chunks, a line's channels repeat.
  std::span<const int64_t> taps;     // The offsets in bytes from an output's quad to its inputs.
  ByteRange range;
  // The taps come in runs of kSlidingTaps, which are as far apart as the chunks' repeats.
  bool slides;
};

// Makes quads of `count` runs of bytes that lie `step` apart in each source. It may write a chunk
// of quads past the end.
void interleave_quads(const std::array<const uint8_t*, 4>& sources, int64_t step, int64_t count,
                      int64_t run, bool is_unsigned, uint8_t* quads);

// Computes `length` bytes of a line. It needs dot products.
void convolve_quads(const QuadFilter& filter, const uint8_t* quads, int64_t length,
                    uint8_t* output);

}  // namespace keel::core::quantized::arm
