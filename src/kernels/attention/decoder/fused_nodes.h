// Attention as language models use it: over a cache of which the mask leaves only a part.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "src/kernels/attention/fused_nodes.h"

namespace keel::core {

// How a mask changes the scores. Its elements are float32 or bool.
struct MaskRule {
  enum class Kind : uint8_t { kAdds, kKeepsNonzero, kKeepsZero };

  Kind kind = Kind::kAdds;
  bool is_bool = false;
  float fill = 0;  // What becomes of a score that is not kept.

  size_t element_bytes() const { return is_bool ? 1 : sizeof(float); }
  bool operator==(const MaskRule&) const = default;
};

// Finds the KeptKeys of each row of input 0, in the order of the matrices and their rows.
struct KeptKeysAttributes {
  StridedMatrices mask;  // With no repeats, and contiguous rows.
  MaskRule rule;

  int64_t row_count() const { return std::ssize(mask.offsets) * mask.rows; }
  bool operator==(const KeptKeysAttributes&) const = default;
};

// softmax(mask(cap(scale * query * keys))) * values, for each head. The query [rows, depth], the
// mask [rows, length] and the output [rows, width] have contiguous rows.
struct DecoderAttentionAttributes {
  // Some of the keys [depth, count] and their values [count, width], each contiguous along one
  // axis.
  struct Segment {
    StridedMatrices keys;
    StridedMatrices values;
  };

  static constexpr size_t kMostSegments = 2;  // A cache, and new keys that are not yet in it.
  // The node's inputs. The mask is optional, and so are its KeptKeys, if the node is to find them.
  static constexpr size_t kQuery = 0;
  static constexpr size_t kMask = 1;
  static constexpr size_t kKeptKeys = 2;
  static constexpr size_t keys_input(size_t segment) { return 3 + 2 * segment; }
  static constexpr size_t values_input(size_t segment) { return 4 + 2 * segment; }

  StridedMatrices query;
  std::vector<Segment> segments;
  StridedMatrices mask;
  StridedMatrices output;
  MaskRule rule;
  float scale = 1;
  std::optional<float> cap;  // A scaled score becomes cap * tanh(score).
};

}  // namespace keel::core
