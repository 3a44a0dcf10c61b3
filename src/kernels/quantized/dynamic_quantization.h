// Rounds floats to 256 steps between their own bounds.
#pragma once

#include <cstdint>

#include "src/kernels/gemm/encoding.h"

namespace keel::core::quantized {

// The bounds of some floats and zero. Both are NaN unless all of them are finite.
struct Bounds {
  float min = 0;
  float max = 0;

  static Bounds of(const float* values, int64_t count);

  Bounds operator|(Bounds other) const;
  // Spreads 256 steps over the bounds, with one of them at zero.
  Encoding encoding() const;
};

// For an encoding that was made from bounds of the values.
void quantize(const float* values, int64_t count, Encoding encoding, uint8_t* out);

// Short rows spend most of their time on their encodings, so up to this many are found at once.
inline constexpr int64_t kRowsAtOnce = 16;

// Finds an encoding for each of `rows` consecutive rows, and quantizes the row with it.
void quantize_rows(const float* values, int64_t rows, int64_t length, Encoding* encodings,
                   uint8_t* out);

}  // namespace keel::core::quantized
