// A head is one way in which models lay out their answers. Each has a function that recognises it,
// and that returns nothing for any other model.
#pragma once

#include <cmath>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "src/tools/session/media_input.h"
#include "src/tools/tasks/answer.h"
#include "src/tools/tasks/heads/outline.h"

namespace keel::tools {

struct RealTensor {
  Shape shape;
  std::vector<double> values;
};

// The outputs of one run, or their references.
struct HeadInput {
  std::function<RealTensor(size_t index)> output;
  PictureSize picture;  // Of the input.
  double min_score = 0;
  double nms_iou = 0;
};

struct Head {
  Task task = Task::kUnknown;
  std::string description;  // What the outputs are taken for, or why the task is unclear.
  size_t output = 0;        // The one that labels belong to.
  size_t class_count = 0;   // Zero where the outputs do not tell.
  size_t keypoint_count = 0;
  double shown_min_score = 0;  // Of an object that is worth showing to a person.
  double scored_min_score = 0;
  double nms_iou = 0;
  std::optional<PictureConvention> convention;
  // Coordinates are shares of the input's width and height, and a mask has the output's size. It
  // rejects outputs whose shapes no longer fit.
  std::function<Answer(const HeadInput&)> decode;
};

// Each is strict, unless the options ask for its task.
std::optional<Head> detection_lists_head(const ModelOutline& model);
std::optional<Head> yolo_head(const ModelOutline& model);
std::optional<Head> yolo_grids_head(const ModelOutline& model);
std::optional<Head> movenet_head(const ModelOutline& model);
std::optional<Head> landmarks_head(const ModelOutline& model);
std::optional<Head> heatmaps_head(const ModelOutline& model);
std::optional<Head> segmentation_head(const ModelOutline& model);
std::optional<Head> tokens_head(const ModelOutline& model);
std::optional<Head> classification_head(const ModelOutline& model);
std::optional<Head> embedding_head(const ModelOutline& model);

// The first of those that fits. Rejects a task that was asked for and that none fits.
Head recognize_head(const ModelOutline& model);

// True for several grids [1, H, W, C] that differ in size and not in C.
bool has_yolo_grids(const ModelOutline& model);
// True if an output has four numbers for each number, or row, of the main one.
bool has_boxes_beside_main(const ModelOutline& model);

// For maps of rank 4: true if their last two axes have more nearly the picture's proportions than
// the two before the last.
bool has_channels_first(const Shape& maps, PictureSize picture);

void expect_layout(bool fits, size_t index, const RealTensor& output);
// The first of the highest of `count` numbers that lie `stride` apart. NaN is the lowest.
size_t highest(const double* values, size_t count, size_t stride = 1);
// A number that a model gives as a class; nothing if it can be none.
std::optional<size_t> as_class(double value);
inline double sigmoid(double value) { return 1 / (1 + std::exp(-value)); }

}  // namespace keel::tools
