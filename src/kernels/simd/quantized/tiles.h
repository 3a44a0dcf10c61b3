// The inner loops of integer matrix products. All sums are exact.
#pragma once

#include <cstddef>
#include <cstdint>

#include "src/kernels/simd/quantized/encoding.h"

namespace keel::core::quantized {

// How the operands are stored and multiplied. Below, `a` and `w` have their zero points taken off.
enum class Format : uint8_t {
  // Rows hold a and columns w, both as int16.
  kPairs,
  // Winograd's inner product, a0 w0 + a1 w1 = (a0 + w1)(a1 + w0) - a0 a1 - w0 w1, trades half of
  // the multiplications for additions, which more of the CPU's ports can do. Columns hold int8, and
  // rows hold int16 from which the zero point of those is taken too. The last two products are
  // summed ahead, as the terms of a row and of a column.
  kCrossed,
  // For four-way dot products. Rows hold uint8 and columns int8 with no zero point. The term of a
  // row is its negated zero point, that of a column its sum, and their product is what is missing.
  kQuads,
};

// The depth is padded to a multiple of this.
constexpr int64_t depth_step(Format format) { return format == Format::kPairs ? 2 : 4; }
constexpr int64_t row_element_bytes(Format format) { return format == Format::kQuads ? 1 : 2; }
constexpr int64_t column_element_bytes(Format format) { return format == Format::kPairs ? 2 : 1; }

// Prepared activations.
struct Rows {
  std::byte* data;
  int64_t stride;  // In bytes.
  int64_t count;
  int32_t* terms;
  float* scales;
};

// Packed weights lie in panels of two vectors of columns; the last panel may have just one. A panel
// has the pairs or quads of all its columns side by side, for one step of depth after another.
// The arrays have an entry for each column, and are padded to whole vectors.
struct Columns {
  const std::byte* panels;
  int64_t column_bytes;
  int64_t count;
  int64_t first_step;  // The part of the depth to sum over, in units of depth_step.
  int64_t steps;
  const int32_t* initial;  // Where the sums start. For kQuads into floats, the columns' terms.
  const float* scales;
  const float* biases;
};

struct Sink {
  enum class Kind : uint8_t {
    kSums,    // int32, in whole vectors.
    kBytes,   // sum * column scale, rounded into `range`.
    kFloats,  // sum * row scale * column scale + bias + addend, clamped by `activation`.
  };

  Kind kind;
  void* data;
  int64_t stride;  // In elements.
  ByteRange range;
  Clamp activation;
  const float* addend;  // Null, or laid out like `data`.
};

struct TileRoutines {
  int64_t lanes;      // Columns in a vector.
  int64_t tile_rows;  // Rows that are multiplied at once.
  bool has_quads;     // In place of kCrossed.
  void (*multiply)(Format format, const Rows& rows, const Columns& columns, const Sink& sink);
};

// Null where the CPU has none.
const TileRoutines* tile_routines();

}  // namespace keel::core::quantized
