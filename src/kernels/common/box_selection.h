// Greedy non-maximum suppression.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "base/function_ref.h"
#include "src/kernels/interrupt.h"

namespace keel::core {

// Two opposite corners: y, x, y, x.
using Box = std::array<float, 4>;

struct BoxCandidate {
  float score;  // Never NaN.
  int32_t index;
  int32_t compared = 0;  // With so many of the chosen boxes.

  // The best first; of equals, the earliest.
  static bool ranks_higher(const BoxCandidate& a, const BoxCandidate& b) {
    return a.score != b.score ? a.score > b.score : a.index < b.index;
  }
};

struct ChosenBox {
  Box box;
  BoxCandidate candidate;
};

struct SuppressionRule {
  float overlap_threshold;  // A box that overlaps a chosen one this much is dropped.
  // If positive, a smaller overlap lowers the box's score, and it is dropped at `score_floor`.
  float sigma = 0;
  float score_floor = 0;
};

// One array for each number of a Box whose first corner is the lesser.
using CornerArrays = std::array<float*, 4>;
// Sets overlaps[i] to the intersection over the union of `box`, whose corners are ordered too, and
// box i of the others. It may read and write kTailPadding past `end`.
using MeasureOverlaps = void (*)(const Box& box, const CornerArrays& others, int64_t begin,
                                 int64_t end, float* overlaps);

// A way to compare many boxes at once. Each array has room for all that can be chosen.
struct BulkComparison {
  MeasureOverlaps measure = nullptr;
  CornerArrays corners{};
  float* overlaps = nullptr;
};

// Fills `chosen` from the front, best first, and returns the part that it filled. Spoils
// `candidates`, and asks only for the boxes of those that it reaches.
std::span<ChosenBox> select_boxes(std::span<BoxCandidate> candidates,
                                  FunctionRef<Box(int32_t index)> box_of,
                                  const SuppressionRule& rule, std::span<ChosenBox> chosen,
                                  const Interrupt& interrupt, const BulkComparison& bulk = {});

}  // namespace keel::core
