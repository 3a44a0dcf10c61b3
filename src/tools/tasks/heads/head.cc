#include "src/tools/tasks/heads/head.h"

#include <algorithm>
#include <utility>

#include "src/tools/common/failure.h"
#include "src/tools/common/text.h"
#include "src/tools/session/label_file.h"

namespace keel::tools {
namespace {

// The more particular first.
constexpr std::optional<Head> (*kHeads[])(const ModelOutline&) = {
    detection_lists_head, movenet_head,      yolo_head,   yolo_grids_head,     landmarks_head,
    heatmaps_head,        segmentation_head, tokens_head, classification_head, embedding_head};

std::string list_outputs(const ModelOutline& model) {
  constexpr size_t kMostListed = 6;
  std::vector<std::string> types;
  for (size_t i = 0; i < std::min(model.outputs.size(), kMostListed); ++i) {
    types.push_back(model.outputs[i].type);
  }
  if (model.outputs.size() > kMostListed) types.emplace_back("...");
  return fmt::format("{} {}", types.size() == 1 ? "the output is" : "the outputs are",
                     types.empty() ? "none" : join(types, ", "));
}

std::string why_unclear(const ModelOutline& model) {
  const std::string outputs = list_outputs(model);
  if (model.outputs.empty()) return outputs;
  if (has_yolo_grids(model)) {
    return outputs +
           ", which may be YOLO's grids; their anchors are not in the file; see --anchors";
  }
  if (has_boxes_beside_main(model)) {
    return outputs + ", which may be boxes that still need the anchors of their training";
  }
  const Shape& shape = model.main().shape;
  if (model.outputs.size() == 1 && model.main().is_real && !shape.empty() && shape.back() > 1 &&
      std::cmp_equal(element_count(shape), shape.back())) {
    return outputs + ", which may be scores, an embedding or anything else; see --task";
  }
  const LabelOptions& labels = model.options.labels;
  return fmt::format("{}, and Keel finds no scores, boxes or keypoints there; see --task{}",
                     outputs, labels.file && !labels.scores ? ", and see --scores" : "");
}

}  // namespace

Head recognize_head(const ModelOutline& model) {
  const std::optional<Task>& asked = model.options.task;
  for (size_t i = 0; i < std::size(kHeads) && !model.outputs.empty(); ++i) {
    std::optional<Head> head = kHeads[i](model);
    if (head && head->task == asked.value_or(head->task)) return std::move(*head);
  }
  if (!asked) return {.description = why_unclear(model), .output = model.main_output};
  reject("--task {} does not fit this model: {}, which is no layout that Keel knows for it{}",
         task_name(*asked), list_outputs(model),
         has_yolo_grids(model) ? "; YOLO's grids need --anchors" : "");
}

bool has_boxes_beside_main(const ModelOutline& model) {
  const Shape& main = model.main().shape;
  return std::ranges::any_of(model.outputs, [&](const OutputOutline& other) {
    const Shape& shape = other.shape;
    return &other != &model.main() && shape.size() == 3 && shape[2] == 4 && main.size() >= 2 &&
           shape[1] == main[1];
  });
}

bool has_channels_first(const Shape& maps, PictureSize picture) {
  const auto distortion = [&](size_t height_axis) {
    return std::abs(std::log(static_cast<double>(maps[height_axis]) * picture.width /
                             (static_cast<double>(maps[height_axis + 1]) * picture.height)));
  };
  return distortion(2) < distortion(1);
}

void expect_layout(bool fits, size_t index, const RealTensor& output) {
  if (fits && output.values.size() == element_count(output.shape)) return;
  reject("output {} has the shape [{}], which does not fit the task", index,
         join(output.shape, ","));
}

size_t highest(const double* values, size_t count, size_t stride) {
  size_t best = 0;
  double best_value = -INFINITY;
  for (size_t i = 0; i < count; ++i) {
    if (values[i * stride] > best_value) {
      best = i;
      best_value = values[i * stride];
    }
  }
  return best;
}

std::optional<size_t> as_class(double value) {
  // A quantized output gives whole numbers only roughly.
  const double rounded = std::round(value);
  if (rounded >= 0 && rounded < kMostClasses) return static_cast<size_t>(rounded);
  return std::nullopt;
}

}  // namespace keel::tools
