#include <cmath>

#include "src/tools/common/failure.h"
#include "src/tools/common/text.h"
#include "src/tools/eval/judges/judge.h"

namespace keel::tools {
namespace {

constexpr size_t kMostObjectsShown = 50;

std::vector<Annotation> in_pixels(const PictureAnnotations& annotations, const Answer& answer) {
  const int width = answer.width;
  const int height = answer.height;
  if (annotations.width > 0 && annotations.height > 0 &&
      (annotations.width != width || annotations.height != height)) {
    const bool is_turned = annotations.width == height && annotations.height == width;
    reject("the picture has {} x {} pixels{}, but the annotations are for {} x {}", width, height,
           is_turned ? " when it is upright" : "", annotations.width, annotations.height);
  }
  std::vector<Annotation> objects = annotations.objects;
  if (!annotations.is_relative) return objects;
  for (Annotation& each : objects) {
    const Box& box = each.box;
    each.box = {box.x * width, box.y * height, box.width * width, box.height * height};
    each.area *= static_cast<double>(width) * height;
    for (Keypoint& point : each.keypoints) point = {point.x * width, point.y * height, point.score};
  }
  return objects;
}

// Of the detections that a person would be shown.
struct ShownErrors {
  int64_t missed = 0;
  int64_t invented = 0;
};

ShownErrors count_errors(const EvaluationResults& results, double least_score, size_t overlap) {
  const uint64_t bit = DetectionOutcome::bit(ObjectSize::kAny, overlap);
  ShownErrors errors;
  for (const auto& [label, outcomes] : results.outcomes) {
    errors.missed += outcomes.truths[0];
    for (const DetectionOutcome& each : outcomes.detections) {
      if (each.score < least_score || (each.ignored & bit) != 0) continue;
      (each.matched & bit) != 0 ? --errors.missed : ++errors.invented;
    }
  }
  return errors;
}

void add_worst_case(const SampleRun& run, const Answer& answer,
                    const std::vector<Annotation>& truths, EvaluationResults& results) {
  const double least_score = run.decoder.head().shown_min_score;
  double error = 0;
  for (size_t overlap = 0; overlap < kOverlapCount; ++overlap) {
    const auto [missed, invented] = count_errors(results, least_score, overlap);
    error += static_cast<double>(missed + invented);
  }
  if (error == 0) return;
  const auto [missed, invented] = count_errors(results, least_score, 0);
  WorstCase worst = run.as_worst_case(
      error / kOverlapCount,
      missed + invented == 0
          ? "all found, but not precisely"
          : fmt::format("{} missed, {}", missed, counted(invented, "false alarm")));
  worst.expected = worst.predicted = {.width = answer.width, .height = answer.height};
  for (const Annotation& each : truths) {
    if (each.is_ignored || worst.expected.objects.size() == kMostObjectsShown) continue;
    worst.expected.objects.push_back({each.label, NAN, each.box, each.keypoints});
  }
  for (const Detection& each : answer.objects) {
    if (each.score < least_score || worst.predicted.objects.size() == kMostObjectsShown) break;
    if (results.outcomes.contains(static_cast<int64_t>(each.label)))
      worst.predicted.objects.push_back(each);
  }
  results.worst_cases.push_back(std::move(worst));
}

}  // namespace

void judge_objects(const SampleRun& run, const Answer& answer,
                   const std::map<size_t, CocoId>& categories, std::span<const double> sigmas,
                   EvaluationResults& results) {
  struct OfOneClass {
    std::vector<const Detection*> found;
    std::vector<const Annotation*> truths;
  };
  const std::vector<Annotation> truths = in_pixels(*run.sample.annotations, answer);
  std::map<size_t, OfOneClass> classes;
  for (const Annotation& each : truths) classes[each.label].truths.push_back(&each);
  for (const Detection& each : answer.objects) {
    if (!categories.empty() && !categories.contains(each.label)) continue;
    std::vector<const Detection*>& found = classes[each.label].found;
    if (found.size() < most_detections(answer.task)) found.push_back(&each);
  }
  for (const auto& [label, objects] : classes) {
    const auto index = static_cast<int64_t>(label);
    results.labels[index] = run.decoder.labels().name(label);
    results.outcomes[index] =
        match_objects(objects.found, objects.truths, sigmas, static_cast<uint32_t>(run.position));
  }
  add_worst_case(run, answer, truths, results);
}

}  // namespace keel::tools
