#include "src/tools/eval/figures.h"

#include <fmt/core.h>

#include <cmath>

#include "src/tools/common/text.h"

namespace keel::tools {
namespace {

class Mean {
 public:
  void add(double value) {
    sum_ += value;
    ++count_;
  }
  double value() const { return count_ == 0 ? NAN : sum_ / count_; }

 private:
  double sum_ = 0;
  int64_t count_ = 0;
};

using Curves = std::array<PrecisionCurve, kOverlapCount>;

constexpr size_t kOverlap50 = 0;
constexpr size_t kOverlap75 = 5;

double mean_precision(const Curves& curves) {
  Mean mean;
  for (const PrecisionCurve& curve : curves) mean.add(curve.average());
  return mean.value();
}

double mean_recall(const Curves& curves) {
  Mean mean;
  for (const PrecisionCurve& curve : curves) mean.add(curve.recall);
  return mean.value();
}

// Means over the classes that have objects to be found.
struct ObjectMeans {
  std::array<Mean, kObjectSizeCount> precision;
  std::array<Mean, kObjectSizeCount> recall;
  Mean recall_of_1;
  Mean recall_of_10;
  std::array<std::array<Mean, kRecallCount>, kOverlapCount> curves;

  // Returns the class's curves for objects of any size.
  Curves add(const ClassOutcomes& outcomes, size_t most) {
    const std::vector<DetectionOutcome> ranked = outcomes.ranked();
    const auto curves_for = [&](size_t size, size_t count) {
      return precision_curves(ranked, outcomes.truths[size], static_cast<ObjectSize>(size), count);
    };
    Curves of_any_size;
    for (size_t size = 0; size < kObjectSizeCount; ++size) {
      if (outcomes.truths[size] == 0) continue;
      const Curves found = curves_for(size, most);
      precision[size].add(mean_precision(found));
      recall[size].add(mean_recall(found));
      if (size == 0) of_any_size = found;
    }
    recall_of_1.add(mean_recall(curves_for(0, 1)));
    recall_of_10.add(mean_recall(curves_for(0, 10)));
    for (size_t overlap = 0; overlap < kOverlapCount; ++overlap) {
      for (size_t i = 0; i < kRecallCount; ++i)
        curves[overlap][i].add(of_any_size[overlap].precision[i]);
    }
    return of_any_size;
  }

  PrecisionCurve curve(size_t overlap) const {
    PrecisionCurve mean;
    for (size_t i = 0; i < kRecallCount; ++i) mean.precision[i] = curves[overlap][i].value();
    return mean;
  }
};

Figures object_figures(const EvaluationResults& results, Task task) {
  const char* overlap = task == Task::kKeypoints ? "OKS" : "IoU";
  const size_t most = most_detections(task);
  Figures figures;
  MetricTable table{
      "classes", "Classes", "objects", {{"ap", "AP"}, {"ap50", "AP50"}, {"ar", "recall"}}};
  ObjectMeans means;
  for (const auto& [index, outcomes] : results.outcomes) {
    if (outcomes.truths[0] == 0) continue;
    const Curves curves = means.add(outcomes, most);
    table.rows.push_back(
        {index,
         results.label(index),
         outcomes.truths[0],
         {mean_precision(curves), curves[kOverlap50].average(), mean_recall(curves)}});
    figures.class_curves.push_back({results.label(index), curves[kOverlap50].precision});
  }
  figures.metrics = {
      {"map", "mAP", means.precision[0].value(),
       fmt::format("average precision at {} 0.5 to 0.95", overlap)},
      {"map50", "mAP50", means.curve(kOverlap50).average(), fmt::format("at {} 0.5", overlap)},
      {"map75", "mAP75", means.curve(kOverlap75).average(), fmt::format("at {} 0.75", overlap)},
      {"mar", "recall", means.recall[0].value(),
       fmt::format("with up to {} of a class in a picture", most)},
      {"mar1", "recall with 1", means.recall_of_1.value()},
      {"mar10", "recall with 10", means.recall_of_10.value()}};
  constexpr const char* kSizes[] = {"", "small", "medium", "large"};
  for (size_t size = task == Task::kKeypoints ? 2 : 1; size < kObjectSizeCount; ++size) {
    const char* name = kSizes[size];
    figures.metrics.push_back(
        {fmt::format("map_{}", name), fmt::format("mAP, {}", name), means.precision[size].value()});
    figures.metrics.push_back(
        {fmt::format("mar_{}", name), fmt::format("recall, {}", name), means.recall[size].value()});
  }
  for (const auto& [index, threshold] :
       {std::pair(kOverlap50, 0.5), {kOverlap75, 0.75}, {8, 0.9}}) {
    if (table.rows.empty()) break;
    figures.curves.push_back(
        {fmt::format("{} {}", overlap, threshold), means.curve(index).precision});
  }
  figures.tables.push_back(std::move(table));
  return figures;
}

double f1_of(const MatchCounts& counts) {
  return ratio(2 * counts.right, counts.count + counts.predicted);
}
double iou_of(const MatchCounts& counts) {
  return ratio(counts.right, counts.count + counts.predicted - counts.right);
}

MetricRow row_of(std::optional<int64_t> index, std::string label, const MatchCounts& counts,
                 double first) {
  return {index,
          std::move(label),
          counts.count,
          {first, ratio(counts.right, counts.predicted), ratio(counts.right, counts.count)}};
}

std::vector<MetricColumn> columns_after(MetricColumn first) {
  return {first, {"precision", "precision"}, {"recall", "recall"}};
}

std::map<int64_t, MatchCounts> counts_by_class(const Confusion& confusion) {
  std::map<int64_t, MatchCounts> classes;
  for (const auto& [pair, count] : confusion) {
    classes[pair.first].count += count;
    classes[pair.second].predicted += count;
    if (pair.first == pair.second) classes[pair.first].right += count;
  }
  return classes;
}

Figures mask_figures(const EvaluationResults& results) {
  MetricTable table{"classes", "Classes", "pixels", columns_after({"iou", "IoU"})};
  Mean iou;
  MatchCounts all;
  for (const auto& [index, counts] : counts_by_class(results.confusion)) {
    table.rows.push_back(row_of(index, results.label(index), counts, iou_of(counts)));
    iou.add(iou_of(counts));
    all.merge(counts);
  }
  return {{{"miou", "mIoU", iou.value(),
            fmt::format("the mean IoU of {}", counted(table.rows.size(), "class"))},
           {"pixel_accuracy", "accuracy", ratio(all.right, all.count),
            fmt::format("of {} pixels", all.count)}},
          {table}};
}

Figures token_figures(const EvaluationResults& results) {
  MetricTable tags{"classes", "Tags", "tokens", columns_after({"f1", "F1"})};
  MatchCounts tokens;
  for (const auto& [index, counts] : counts_by_class(results.confusion)) {
    tags.rows.push_back(row_of(index, results.label(index), counts, f1_of(counts)));
    tokens.merge(counts);
  }
  MetricTable types{"entity_types", "Types of entity", "entities", columns_after({"f1", "F1"})};
  MatchCounts entities;
  for (const auto& [type, counts] : results.entities) {
    types.rows.push_back(row_of(std::nullopt, type, counts, f1_of(counts)));
    entities.merge(counts);
  }
  return {{{"token_accuracy", "accuracy", ratio(tokens.right, tokens.count),
            fmt::format("of {} tokens", tokens.count)},
           {"entity_f1", "entity F1", f1_of(entities),
            fmt::format("{} of {} found exactly, in {} predicted", entities.right, entities.count,
                        entities.predicted)},
           {"entity_precision", "entity precision", ratio(entities.right, entities.predicted)},
           {"entity_recall", "entity recall", ratio(entities.right, entities.count)}},
          {types, tags}};
}

}  // namespace

Figures figures_of(const Evaluation& evaluation) {
  const EvaluationResults& results = evaluation.results;
  const Task task = evaluation.task;
  Figures figures;
  if (finds_objects(task)) figures = object_figures(results, task);
  if (task == Task::kSegmentation) figures = mask_figures(results);
  if (task == Task::kTokenClassification) figures = token_figures(results);
  const ReferenceAgreement& agreement = results.agreement;
  const char* unit = task == Task::kSegmentation        ? "pixel"
                     : agreement.rows > agreement.files ? "token"
                                                        : "file";
  figures.metrics.push_back({"top_class_agreement", "agreement",
                             ratio(agreement.same_rows, agreement.rows),
                             fmt::format("{} of {} have the top class of their reference",
                                         agreement.same_rows, counted(agreement.rows, unit))});
  return figures;
}

}  // namespace keel::tools
