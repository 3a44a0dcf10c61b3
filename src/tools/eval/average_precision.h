// COCO's average precision, for boxes and for keypoints, as pycocotools defines it.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "src/tools/eval/data/sample.h"

namespace keel::tools {

inline constexpr size_t kOverlapCount = 10;  // Thresholds of IoU or OKS: 0.5, 0.55 ... 0.95.
inline constexpr size_t kRecallCount = 101;  // 0, 0.01 ... 1.

enum class ObjectSize { kAny, kSmall, kMedium, kLarge };
inline constexpr size_t kObjectSizeCount = 4;

// Of one class in one picture.
inline size_t most_detections(Task task) { return task == Task::kKeypoints ? 20 : 100; }

// All that is needed of a detection once it has been matched.
struct DetectionOutcome {
  float score = 0;
  uint32_t sample = 0;
  // A bit for each size and threshold.
  uint64_t matched : 40 = 0;
  uint64_t rank : 8 = 0;  // Among those of its class and picture.
  uint64_t ignored = 0;

  static uint64_t bit(ObjectSize size, size_t overlap) {
    return uint64_t{1} << (static_cast<size_t>(size) * kOverlapCount + overlap);
  }
};

// Of one class, in any number of pictures.
struct ClassOutcomes {
  std::array<int64_t, kObjectSizeCount> truths{};  // Objects to be found, by size.
  std::vector<DetectionOutcome> detections;

  void merge(const ClassOutcomes& other);
  // The highest score first, and otherwise in the order of the data.
  std::vector<DetectionOutcome> ranked() const;
};

// Matches the objects of one class in one picture. `found` has the highest score first. With
// `sigmas`, one for each keypoint, it goes by their similarity (OKS), and otherwise by IoU.
ClassOutcomes match_objects(std::span<const Detection* const> found,
                            std::span<const Annotation* const> truths,
                            std::span<const double> sigmas, uint32_t sample);

// COCO's, for its 17 keypoints.
std::vector<double> coco_keypoint_sigmas();

struct PrecisionCurve {
  std::array<double, kRecallCount> precision{};  // The best at each recall or a higher one.
  double recall = 0;                             // With all detections.

  double average() const;
};

// For each threshold. `truths` must be positive. Only the first `most` of each picture count.
std::array<PrecisionCurve, kOverlapCount> precision_curves(std::span<const DetectionOutcome> ranked,
                                                           int64_t truths, ObjectSize size,
                                                           size_t most);

// Text that is a few times shorter than JSON objects would be.
std::string pack_outcomes(std::span<const DetectionOutcome> outcomes);
std::vector<DetectionOutcome> unpack_outcomes(std::string_view text);

}  // namespace keel::tools
