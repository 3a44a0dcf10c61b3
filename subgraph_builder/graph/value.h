#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/digest.h"
#include "subgraph_builder/graph/dtype.h"
#include "subgraph_builder/graph/scales.h"
#include "subgraph_builder/graph/shape.h"
#include "weights/weight_cache.h"

namespace keel::core {

// Blocks of any shape, in row-major order. The last along an axis may be cut short.
struct BlockGrid {
  Shape tensor_shape;
  Shape block_shape;
  std::vector<float> zero_points;  // One for each block. They need not be whole numbers.

  bool operator==(const BlockGrid&) const = default;
};

// real = scale * (stored - zero_point). Scales are finite.
struct Quantization {
  enum class Kind : uint8_t {
    kPerTensor,
    kPerChannel,  // One scale for each slice along `axis`.
    kBlockwise,   // One for each run of `block_size` elements, which divides the last dimension.
  };

  Kind kind = Kind::kPerTensor;
  size_t axis = 0;
  int64_t block_size = 0;
  Scales scales;
  // One for each scale. Blocks that all have the same have only that one.
  std::vector<int32_t> zero_points;
  // For kBlockwise where runs and whole zero points cannot describe the blocks. There is then one
  // scale for each block of the grid, `block_size` is 1, which no fast kernel takes, and only
  // ScaleMap knows which scale an element has.
  std::optional<BlockGrid> grid;

  bool operator==(const Quantization&) const = default;
};

// Contents that are the same in every run. They are aligned for their type, and padded.
struct Constant {
  Digest identity;  // Equal identities mean equal bytes, in any process that has this model.
  Weights storage;  // Empty where the model owns the bytes.
  // Of a quantized matrix: the most rows that a FULLY_CONNECTED in any of the model's subgraphs is
  // declared to multiply by it, or 0. It lets all who read the matrix agree on one copy of it.
  int64_t most_rows = 0;
};

// The position of a tensor among all the tensors of the file.
enum class FileTensor : uint32_t { kNone = std::numeric_limits<uint32_t>::max() };

// A tensor. Each is written by one node at most.
struct Value {
  DType type = DType::kFloat32;
  FileTensor source = FileTensor::kNone;
  Shape shape;
  std::shared_ptr<const Quantization> quantization;  // Null if not quantized.
  // The contents, where known: for a constant, and for the inputs of a node that is being planned
  // in the middle of a run.
  const std::byte* data = nullptr;
  std::shared_ptr<const Constant> constant;

  size_t rank() const { return shape.size(); }
  int64_t elements() const { return product(shape); }
  size_t bytes() const { return byte_size(type, shape); }
  bool is_constant() const { return constant != nullptr; }
  bool is_quantized() const { return quantization != nullptr; }
  bool is_per_tensor() const {
    return is_quantized() && quantization->kind == Quantization::Kind::kPerTensor;
  }
  bool is_blockwise() const {
    return is_quantized() && quantization->kind == Quantization::Kind::kBlockwise;
  }
  bool has_block_grid() const { return is_quantized() && quantization->grid.has_value(); }
  // The first scale and zero point; 1 and 0 if not quantized.
  float scale() const { return is_quantized() ? quantization->scales[0] : 1.0F; }
  int32_t zero_point() const { return is_quantized() ? quantization->zero_points[0] : 0; }

  template <typename T>
  const T* as() const {
    return reinterpret_cast<const T*>(data);
  }

  // The same type and quantization in another shape, with no contents.
  Value like(Shape other_shape) const;
  // Makes this a constant that keeps `contents` alive.
  void set_constant(const Digest& identity, Weights contents);
};

// A constant that holds a copy of a few bytes.
Value small_constant(DType type, Shape shape, const void* contents);

// Whether stored numbers mean the same in both, so that they can be copied from one to the other.
bool same_encoding(const Value& a, const Value& b);

// Covers type, shape and quantization, and the contents of a constant: a part for a cache key.
Digest fingerprint(const Value& value);

// "float32[1, 4]"
void append(std::string& text, const Value& value);

}  // namespace keel::core
