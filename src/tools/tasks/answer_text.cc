#include <algorithm>
#include <cmath>
#include <numeric>

#include "src/tools/common/table.h"
#include "src/tools/common/text.h"
#include "src/tools/tasks/answer.h"
#include "src/tools/tasks/entities.h"
#include "src/tools/tasks/skeleton.h"

namespace keel::tools {
namespace {

std::string pixels(double value) { return fmt::format("{:.0f}", value); }
std::string score_text(double score) { return fmt::format("{:.2f}", score); }

// Without names, the label would only repeat the class's number.
const char* label_heading(const Labels& labels) { return labels.has_names() ? "label" : ""; }
std::string label_text(size_t label, const Labels& labels) {
  return labels.has_names() ? labels.name(label) : "";
}

std::string keypoints_text(const Detection& object, size_t number, size_t rows) {
  const Skeleton skeleton = skeleton_of(object.keypoints.size());
  TextTable table({">score", ">x", ">y", "keypoint"});
  for (size_t i = 0; i < std::min(object.keypoints.size(), rows); ++i) {
    const Keypoint& each = object.keypoints[i];
    table.add({score_text(each.score), pixels(each.x), pixels(each.y), skeleton.name(i)});
  }
  return table.render(
      fmt::format("{} of object {}", counted(object.keypoints.size(), "keypoint"), number));
}

std::string objects_text(const Answer& answer, const Labels& labels, size_t rows) {
  if (answer.objects.empty()) return "\nNo object was found; see --min-score\n";
  TextTable table(
      {">score", ">left", ">top", ">width", ">height", ">class", label_heading(labels)});
  std::string keypoints;
  for (size_t i = 0; i < std::min(answer.objects.size(), rows); ++i) {
    const auto& [label, score, box, points] = answer.objects[i];
    table.add({score_text(score), pixels(box.x), pixels(box.y), pixels(box.width),
               pixels(box.height), std::to_string(label), label_text(label, labels)});
    keypoints += keypoints_text(answer.objects[i], i + 1, rows);
  }
  return table.render(fmt::format("{} in the picture of {} x {} pixels",
                                  counted(answer.objects.size(), "object"), answer.width,
                                  answer.height)) +
         keypoints;
}

std::string mask_text(const Answer& answer, const Labels& labels, size_t rows) {
  TextTable table({">share", ">pixels", ">class", label_heading(labels)});
  auto areas = class_areas(answer.mask);
  areas.resize(std::min(areas.size(), rows));
  for (const auto& [label, count] : areas) {
    table.add({format_percent(static_cast<double>(count) / answer.mask.classes.size()),
               std::to_string(count), std::to_string(label), label_text(label, labels)});
  }
  return table.render(
      fmt::format("Classes in the picture of {} x {} pixels", answer.width, answer.height));
}

std::string tokens_text(const Answer& answer, const Labels& labels, size_t rows) {
  const std::string tokens = counted(answer.tokens.size(), "token");
  if (has_entity_tags(labels)) {
    std::vector<Entity> entities = find_entities(answer.tokens, labels);
    if (entities.empty()) return fmt::format("\nNo entity in {}\n", tokens);
    entities.resize(std::min(entities.size(), rows));
    TextTable table({">first", ">last", "type"});
    for (const auto& [type, first, last] : entities) {
      table.add({std::to_string(first), std::to_string(last), type});
    }
    return table.render("Entities in " + tokens);
  }
  TextTable table({">position", ">score", ">class", label_heading(labels)});
  for (size_t i = 0; i < std::min(answer.tokens.size(), rows); ++i) {
    const auto& [position, label, score] = answer.tokens[i];
    table.add({std::to_string(position), score_text(score), std::to_string(label),
               label_text(label, labels)});
  }
  return table.render("Classes of " + tokens);
}

}  // namespace

std::string to_text(const Answer& answer, const Labels& labels, size_t rows) {
  const std::vector<double>& values = answer.values;
  switch (answer.task) {
    case Task::kDetection:
    case Task::kKeypoints: return objects_text(answer, labels, rows);
    case Task::kSegmentation: return mask_text(answer, labels, rows);
    case Task::kTokenClassification: return tokens_text(answer, labels, rows);
    case Task::kEmbedding:
      return fmt::format(
          "\nAn embedding of {}, with a length of {:.4g}\n", counted(values.size(), "number"),
          std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0)));
    default: return {};
  }
}

}  // namespace keel::tools
