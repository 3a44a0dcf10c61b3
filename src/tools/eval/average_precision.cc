#include "src/tools/eval/average_precision.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <limits>
#include <numeric>
#include <tuple>

#include "src/tools/common/failure.h"

namespace keel::tools {
namespace {

// Rounded as numpy.linspace rounds them, since an overlap or a recall can lie exactly on one.
double evenly_spaced(size_t index, size_t count, double first, double last) {
  return index + 1 == count ? last : index * ((last - first) / (count - 1)) + first;
}

bool has_size(double area, ObjectSize size) {
  constexpr double kLimits[kObjectSizeCount][2] = {
      {0, 1e10}, {0, 32 * 32}, {32 * 32, 96 * 96}, {96 * 96, 1e10}};
  const auto& [least, most] = kLimits[static_cast<size_t>(size)];
  return area >= least && area <= most;
}

// A detection of any part of a crowd matches it.
double box_overlap(const Detection& found, const Annotation& truth) {
  if (!truth.is_crowd) return iou_of(found.box, truth.box);
  const double shared = intersection_of(found.box, truth.box);
  return shared == 0 ? 0 : shared / area_of(found.box);
}

// If no keypoint is marked, any place near the box will do.
double keypoint_similarity(const Detection& found, const Annotation& truth,
                           std::span<const double> sigmas) {
  const auto is_marked = [](const Keypoint& each) { return each.score > 0; };
  const bool has_marks = std::ranges::any_of(truth.keypoints, is_marked);
  const auto beyond = [](double place, double begin, double length) {
    return std::max({begin - length - place, place - (begin + 2 * length), 0.0});
  };
  double sum = 0;
  size_t count = 0;
  for (size_t k = 0; k < sigmas.size(); ++k) {
    const Keypoint& point = found.keypoints[k];
    const Keypoint& mark = truth.keypoints[k];
    if (has_marks && !is_marked(mark)) continue;
    const double dx = has_marks ? point.x - mark.x : beyond(point.x, truth.box.x, truth.box.width);
    const double dy = has_marks ? point.y - mark.y : beyond(point.y, truth.box.y, truth.box.height);
    sum += std::exp(-(dx * dx + dy * dy) / (4 * sigmas[k] * sigmas[k]) /
                    (truth.area + std::numeric_limits<double>::epsilon()) / 2);
    ++count;
  }
  return sum / count;
}

// The truth that overlaps most and is still free; of equal ones the last. One that is ignored is
// taken only if no other will do.
std::optional<size_t> best_truth(std::span<const double> overlaps, double least,
                                 const std::vector<bool>& is_ignored,
                                 const std::vector<bool>& is_taken) {
  std::optional<size_t> best;
  for (const bool ignored : {false, true}) {
    for (size_t i = 0; i < overlaps.size(); ++i) {
      if (is_ignored[i] != ignored || is_taken[i] || !(overlaps[i] >= least)) continue;
      least = overlaps[i];
      best = i;
    }
    if (best) break;
  }
  return best;
}

}  // namespace

void ClassOutcomes::merge(const ClassOutcomes& other) {
  for (size_t i = 0; i < truths.size(); ++i) truths[i] += other.truths[i];
  detections.insert(detections.end(), other.detections.begin(), other.detections.end());
}

std::vector<DetectionOutcome> ClassOutcomes::ranked() const {
  std::vector<DetectionOutcome> sorted = detections;
  std::ranges::sort(sorted, {}, [](const DetectionOutcome& each) {
    return std::tuple<float, uint32_t, uint64_t>(-each.score, each.sample, each.rank + 0U);
  });
  return sorted;
}

ClassOutcomes match_objects(std::span<const Detection* const> found,
                            std::span<const Annotation* const> truths,
                            std::span<const double> sigmas, uint32_t sample) {
  ClassOutcomes outcomes;
  std::vector<std::vector<double>> overlaps;
  std::vector<double> areas;
  for (const Detection* each : found) {
    outcomes.detections.push_back(
        {.score = static_cast<float>(each->score), .sample = sample, .rank = overlaps.size()});
    areas.push_back(area_of(sigmas.empty() ? each->box : extent_of(each->keypoints)));
    std::vector<double>& row = overlaps.emplace_back();
    for (const Annotation* truth : truths) {
      row.push_back(sigmas.empty() ? box_overlap(*each, *truth)
                                   : keypoint_similarity(*each, *truth, sigmas));
    }
  }
  for (size_t size_index = 0; size_index < kObjectSizeCount; ++size_index) {
    const auto size = static_cast<ObjectSize>(size_index);
    std::vector<bool> is_ignored;
    for (const Annotation* truth : truths)
      is_ignored.push_back(truth->is_ignored || !has_size(truth->area, size));
    outcomes.truths[size_index] = std::count(is_ignored.begin(), is_ignored.end(), false);
    for (size_t overlap = 0; overlap < kOverlapCount; ++overlap) {
      const double least = evenly_spaced(overlap, kOverlapCount, 0.5, 0.95);
      const uint64_t bit = DetectionOutcome::bit(size, overlap);
      std::vector<bool> is_taken(truths.size());
      for (size_t i = 0; i < found.size(); ++i) {
        const std::optional<size_t> match = best_truth(overlaps[i], least, is_ignored, is_taken);
        DetectionOutcome& outcome = outcomes.detections[i];
        if (match ? is_ignored[*match] : !has_size(areas[i], size)) outcome.ignored |= bit;
        if (!match) continue;
        outcome.matched |= bit;
        is_taken[*match] = !truths[*match]->is_crowd;
      }
    }
  }
  return outcomes;
}

std::vector<double> coco_keypoint_sigmas() {
  return {0.026, 0.025, 0.025, 0.035, 0.035, 0.079, 0.079, 0.072, 0.072,
          0.062, 0.062, 0.107, 0.107, 0.087, 0.087, 0.089, 0.089};
}

double PrecisionCurve::average() const {
  return std::accumulate(precision.begin(), precision.end(), 0.0) / kRecallCount;
}

std::array<PrecisionCurve, kOverlapCount> precision_curves(std::span<const DetectionOutcome> ranked,
                                                           int64_t truths, ObjectSize size,
                                                           size_t most) {
  std::array<PrecisionCurve, kOverlapCount> curves;
  for (size_t overlap = 0; overlap < kOverlapCount; ++overlap) {
    PrecisionCurve& curve = curves[overlap];
    const uint64_t bit = DetectionOutcome::bit(size, overlap);
    double counted = 0;
    double right = 0;
    size_t level = 0;  // The highest recall of the curve that has been reached.
    for (const DetectionOutcome& each : ranked) {
      if (each.rank >= most || (each.ignored & bit) != 0) continue;
      ++counted;
      if ((each.matched & bit) == 0) continue;
      curve.recall = ++right / truths;
      while (level + 1 < kRecallCount &&
             evenly_spaced(level + 1, kRecallCount, 0, 1) <= curve.recall)
        ++level;
      curve.precision[level] = std::max(curve.precision[level], right / counted);
    }
    for (; level > 0; --level) {
      curve.precision[level - 1] = std::max(curve.precision[level - 1], curve.precision[level]);
    }
  }
  return curves;
}

std::string pack_outcomes(std::span<const DetectionOutcome> outcomes) {
  std::string text;
  for (const DetectionOutcome& each : outcomes) {
    text += fmt::format("{:x} {:x} {:x} {:x} {:x};", std::bit_cast<uint32_t>(each.score),
                        each.sample, uint64_t{each.rank}, uint64_t{each.matched}, each.ignored);
  }
  return text;
}

std::vector<DetectionOutcome> unpack_outcomes(std::string_view text) {
  const auto take = [&](char separator) {
    uint64_t number = 0;
    const char* end = text.data() + text.size();
    const auto [next, error] = std::from_chars(text.data(), end, number, 16);
    if (error != std::errc() || next == end || *next != separator)
      reject("the outcomes are damaged");
    text.remove_prefix(next + 1 - text.data());
    return number;
  };
  std::vector<DetectionOutcome> outcomes;
  while (!text.empty()) {
    DetectionOutcome& each = outcomes.emplace_back();
    each.score = std::bit_cast<float>(static_cast<uint32_t>(take(' ')));
    each.sample = static_cast<uint32_t>(take(' '));
    each.rank = take(' ');
    each.matched = take(' ');
    each.ignored = take(';');
    if (std::isnan(each.score)) reject("the outcomes are damaged");
  }
  return outcomes;
}

}  // namespace keel::tools
