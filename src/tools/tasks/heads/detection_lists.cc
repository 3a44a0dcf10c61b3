// Detectors that end in their own post-processing, as SSD and EfficientDet do: lists of boxes,
// classes and scores, and perhaps their length.
#include <fmt/core.h>

#include <algorithm>

#include "src/tools/tasks/heads/head.h"

namespace keel::tools {
namespace {

struct DetectionLists {
  size_t boxes;
  size_t classes;
  size_t scores;
  std::optional<size_t> count;
  bool may_be_swapped = false;  // Only the values can tell the classes from the scores.
};

std::optional<DetectionLists> lists_of_the_operator(const ModelOutline& model) {
  std::optional<size_t> by_port[4];
  for (size_t i = 0; i < model.outputs.size(); ++i) {
    const OutputOutline& output = model.outputs[i];
    if (output.producer == "TFLite_Detection_PostProcess" && output.producer_port < 4) {
      by_port[output.producer_port] = i;
    }
  }
  if (!by_port[0] || !by_port[1] || !by_port[2]) return std::nullopt;
  return DetectionLists{*by_port[0], *by_port[1], *by_port[2], by_port[3]};
}

bool is_called(const OutputOutline& output, std::string_view word) {
  return output.name.find(word) != output.name.npos;
}

bool is_marked_as_classes(const OutputOutline& output) {
  return output.is_whole || output.has_value_labels || output.producer == "ARG_MAX" ||
         (!is_called(output, "score") &&
          (is_called(output, "class") || is_called(output, "label")));
}

// [1, N, 4], twice [1, N], and perhaps [1].
std::optional<DetectionLists> lists_by_shape(const ModelOutline& model) {
  const auto boxes = std::ranges::find_if(model.outputs, [](const OutputOutline& each) {
    return each.shape.size() == 3 && each.shape[0] == 1 && each.shape[2] == 4;
  });
  if (boxes == model.outputs.end()) return std::nullopt;
  std::vector<size_t> lists;
  std::optional<size_t> count;
  for (size_t i = 0; i < model.outputs.size(); ++i) {
    const Shape& shape = model.outputs[i].shape;
    if (shape == Shape{1, boxes->shape[1]}) lists.push_back(i);
    if (shape.empty() || shape == Shape{1}) count = i;
  }
  if (lists.size() != 2) return std::nullopt;
  const auto are_classes = [&](size_t one, size_t other) {
    return is_marked_as_classes(model.outputs[one]) || is_called(model.outputs[other], "score");
  };
  const bool is_first = are_classes(lists[0], lists[1]);
  const bool is_second = are_classes(lists[1], lists[0]);
  if (is_first == is_second && !model.is_asked_for(Task::kDetection)) return std::nullopt;
  if (is_second && !is_first) std::swap(lists[0], lists[1]);
  return DetectionLists{static_cast<size_t>(boxes - model.outputs.begin()), lists[0], lists[1],
                        count, is_first == is_second};
}

Answer decode_lists(const DetectionLists& lists, const HeadInput& input) {
  const RealTensor boxes = input.output(lists.boxes);
  RealTensor classes = input.output(lists.classes);
  RealTensor scores = input.output(lists.scores);
  const auto is_whole = [](double value) { return value == std::floor(value); };
  if (lists.may_be_swapped && !std::ranges::all_of(classes.values, is_whole)) {
    std::swap(classes, scores);
  }
  const size_t length = scores.values.size();
  expect_layout(boxes.values.size() == 4 * length, lists.boxes, boxes);
  expect_layout(classes.values.size() == length, lists.classes, classes);
  double count = INFINITY;
  if (lists.count) {
    const RealTensor stated = input.output(*lists.count);
    expect_layout(stated.values.size() == 1, *lists.count, stated);
    count = std::round(stated.values[0]);
  }
  Answer answer;
  for (size_t i = 0; i < length && static_cast<double>(i) < count; ++i) {
    const double* box = &boxes.values[4 * i];  // Top, left, bottom, right.
    const std::optional<size_t> label = as_class(classes.values[i]);
    if (!label) continue;
    answer.objects.push_back(
        {*label, scores.values[i], {box[1], box[0], box[3] - box[1], box[2] - box[0]}});
  }
  return answer;
}

}  // namespace

std::optional<Head> detection_lists_head(const ModelOutline& model) {
  std::optional<DetectionLists> lists = lists_of_the_operator(model);
  std::string description = "SSD's post-processing";
  if (!lists) {
    lists = lists_by_shape(model);
    if (!lists) return std::nullopt;
    description = fmt::format(
        "boxes in output {}, taken as top, left, bottom and right from 0 to 1, with classes "
        "and scores in outputs {} and {}",
        lists->boxes, lists->classes, lists->scores);
  }
  return Head{
      .task = Task::kDetection,
      .description = description,
      .output = lists->classes,
      .shown_min_score = 0.5,
      .decode = [found = *lists](const HeadInput& input) { return decode_lists(found, input); }};
}

}  // namespace keel::tools
