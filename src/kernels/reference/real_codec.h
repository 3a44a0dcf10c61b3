// Between stored elements and doubles. A double holds every float, and every sum of products of
// quantized numbers, exactly: so one loop over doubles serves all types.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "src/kernels/requantize.h"
#include "subgraph_builder/graph/graph.h"

namespace keel::core {

// Reads a tensor of any real, packed or 8-bit floating-point type.
class RealReader {
 public:
  enum class Unit : uint8_t {
    kReal,   // Dequantized.
    kSteps,  // With the zero point taken off, but not scaled.
  };

  explicit RealReader(const Value& value, Unit unit = Unit::kReal);

  // Reads `count` elements that lie `stride` apart, from element `first` on.
  void read(const std::byte* data, int64_t first, int64_t count, double* out,
            int64_t stride = 1) const;

 private:
  using Widen = void (*)(const std::byte*, int64_t, int64_t, int64_t, double*);

  Widen widen_;
  Unit unit_;
  std::shared_ptr<const Quantization> quantization_;
  int64_t run_ = 1;  // So many consecutive elements share a scale.
};

// Writes a tensor of a floating-point type, or of an integer type with at most one scale.
class RealWriter {
 public:
  explicit RealWriter(const Value& value, Clamp activation = {});

  // Takes real numbers for a floating-point tensor, and multiples of its scale for an integer one.
  void write(const double* steps, int64_t count, std::byte* data, int64_t first) const;

 private:
  DType type_;
  Clamp activation_;
  Requantizer requantize_{};
};

// The real value of one step: the scale of an integer tensor, and 1 for any other.
float step_of(const Value& value);

// Weights that meet a float input. Old converters labelled symmetric int8 ones as uint8.
Value as_hybrid_weights(const Value& weights);

}  // namespace keel::core
