#include "src/tools/compare/answer_change.h"

#include <algorithm>
#include <cmath>

#include "src/tools/common/failure.h"
#include "src/tools/common/text.h"
#include "src/tools/compare/difference.h"

namespace keel::tools {
namespace {

// Within these, a person would call two answers the same.
constexpr double kLeastIou = 0.5;
constexpr double kMostKeypointShift = 0.05;  // Of the picture's diagonal.
constexpr double kMostChangedPixels = 0.01;
constexpr double kLeastCosine = 0.99;

struct Judgement {
  bool has_changed;
  std::string reason;
};

Judgement judge_classes(const Answer& first, const Answer& second, const Labels& labels) {
  const size_t classes = labels.size();
  size_t changed = 0;
  std::string reason;
  for (size_t at = 0; at + classes <= first.values.size(); at += classes) {
    const size_t before = highest(&first.values[at], classes);
    const size_t after = highest(&second.values[at], classes);
    changed += before == after ? 0 : 1;
    reason =
        before == after
            ? fmt::format("the top class is {} in both, at {:.4g} and {:.4g}", labels.name(before),
                          first.values[at + before], second.values[at + after])
            : fmt::format("the top class was {} ({:.4g}) and is {} ({:.4g})", labels.name(before),
                          first.values[at + before], labels.name(after), second.values[at + after]);
  }
  const size_t rows = first.values.size() / classes;
  if (rows != 1)
    reason = fmt::format("the top class differs in {} of {}", changed, counted(rows, "row"));
  return {changed > 0, reason};
}

// The farthest that a keypoint has moved, of those that both are sure of.
double keypoint_shift(const Detection& first, const Detection& second) {
  double shift = 0;
  for (size_t k = 0; k < std::min(first.keypoints.size(), second.keypoints.size()); ++k) {
    const Keypoint& a = first.keypoints[k];
    const Keypoint& b = second.keypoints[k];
    if (std::min(a.score, b.score) >= kLeastKeypointScore)
      shift = std::max(shift, std::hypot(a.x - b.x, a.y - b.y));
  }
  return shift;
}

Judgement judge_objects(const Answer& first, const Answer& second, const Labels& labels) {
  std::vector<Detection> unmatched = second.objects;
  std::vector<std::string> lost;
  double shift = 0;
  for (const Detection& object : first.objects) {
    const auto overlap = [&](const Detection& other) {
      if (other.label != object.label) return 0.0;
      const bool is_empty = area_of(object.box) == 0 && area_of(other.box) == 0;
      return is_empty ? kLeastIou : iou_of(object.box, other.box);
    };
    const auto match = std::ranges::max_element(unmatched, {}, overlap);
    if (match == unmatched.end() || overlap(*match) < kLeastIou) {
      lost.push_back(fmt::format("{} {:.2f}", labels.name(object.label), object.score));
      continue;
    }
    shift = std::max(shift, keypoint_shift(object, *match));
    unmatched.erase(match);
  }
  std::vector<std::string> gained;
  gained.reserve(unmatched.size());
  for (const Detection& each : unmatched)
    gained.push_back(fmt::format("{} {:.2f}", labels.name(each.label), each.score));
  std::string reason =
      fmt::format("both find {}", counted(first.objects.size() - lost.size(), "object"));
  if (first.task == Task::kKeypoints)
    reason += fmt::format(", whose keypoints move by up to {:.1f} pixels", shift);
  if (!lost.empty()) reason += "; only the first finds " + shortened(join(lost, ", "), 200);
  if (!gained.empty()) reason += "; only the second finds " + shortened(join(gained, ", "), 200);
  const bool has_moved = shift > kMostKeypointShift * std::hypot(first.width, first.height);
  return {!lost.empty() || !gained.empty() || has_moved, reason};
}

Judgement judge_masks(const ClassMap& first, const ClassMap& second) {
  size_t changed = 0;
  for (size_t i = 0; i < first.classes.size(); ++i)
    changed += first.classes[i] == second.classes[i] ? 0 : 1;
  const double share = static_cast<double>(changed) / first.classes.size();
  return {share > kMostChangedPixels,
          fmt::format("{:.2f}% of the pixels have another class", 100 * share)};
}

Judgement judge_tokens(const Answer& first, const Answer& second) {
  size_t changed = 0;
  for (size_t i = 0; i < first.tokens.size(); ++i)
    changed += first.tokens[i].label == second.tokens[i].label ? 0 : 1;
  return {changed > 0, fmt::format("{} of {} have another class", changed,
                                   counted(first.tokens.size(), "token"))};
}

Judgement judge(const Answer& first, const Answer& second, const Labels& labels) {
  if (first.values.size() != second.values.size() || first.tokens.size() != second.tokens.size() ||
      first.mask.classes.size() != second.mask.classes.size()) {
    return {true, "they differ in size"};
  }
  if (first.task == Task::kClassification) return judge_classes(first, second, labels);
  if (finds_objects(first.task)) return judge_objects(first, second, labels);
  if (first.task == Task::kSegmentation) return judge_masks(first.mask, second.mask);
  if (first.task == Task::kTokenClassification) return judge_tokens(first, second);
  const Difference difference = difference_of(first.values, second.values);
  return {difference.non_finite > 0 || !(difference.cosine() >= kLeastCosine),
          fmt::format("the embeddings have a cosine of {:.6f}", difference.cosine())};
}

// Most models with one row of outputs are classifiers, but no label says so.
std::string guess_at_top_classes(const Session& first, const Session& second, TaskOptions options) {
  options.expects_classes = true;
  const Decoder ours(first, options);
  const Decoder theirs(second, options);
  if (first.runner().output_count() != 1 || ours.task() != Task::kClassification ||
      theirs.task() != ours.task() || ours.labels().size() < 2) {
    return {};
  }
  return fmt::format(
      " If the output holds scores, {}.",
      judge(ours.decode(first, {}), theirs.decode(second, {}), ours.labels()).reason);
}

}  // namespace

AnswerChange compare_answers(const Session& first, const Session& second,
                             const TaskOptions& options,
                             const std::optional<Placement>& placement) {
  const Decoder ours = about(first.path(), [&] { return Decoder(first, options); });
  TaskOptions same_task = options;
  if (ours.task() != Task::kUnknown) same_task.task = ours.task();
  const bool has_one_score = ours.task() == Task::kClassification && ours.labels().size() < 2;
  if (!same_task.task || has_one_score || !fits_model(second, same_task)) {
    return {
        .summary =
            "The task is unclear, so Keel cannot tell whether the answers changed; see --task." +
            guess_at_top_classes(first, second, options)};
  }
  const Decoder theirs = about(second.path(), [&] { return Decoder(second, same_task); });
  const auto [has_changed, reason] =
      judge(ours.decode(first, placement), theirs.decode(second, placement), ours.labels());
  return {ours.task(), has_changed,
          fmt::format("The answers {}: {}.", has_changed ? "changed" : "are the same", reason)};
}

}  // namespace keel::tools
