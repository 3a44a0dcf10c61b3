// All that is known of a model when its task is recognised.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "src/tools/io/array.h"
#include "src/tools/tasks/task.h"

namespace keel::tools {

struct OutputOutline {
  std::string name;  // In lower case.
  std::string type;  // With the shape, for messages.
  Shape shape;
  bool is_real = false;   // Numbers, and not complex ones.
  bool is_whole = false;  // Integers that are not quantized.
  bool has_axis_labels = false;
  bool has_value_labels = false;
  // The last operator that does more than move, convert or shift the values, which of its outputs
  // this is, and the declared shape of its first input.
  std::string producer;
  size_t producer_port = 0;
  Shape producer_input;
};

struct PictureSize {
  int64_t width = 0;
  int64_t height = 0;
};

// Of a batch of one picture, with its channels last or first.
std::optional<PictureSize> picture_size(const Shape& shape);

struct ModelOutline {
  std::optional<PictureSize> picture;  // Of the first input that has a picture's shape.
  std::optional<Shape> tokens;         // Of the first that is a batch of rows of integers.
  std::vector<OutputOutline> outputs;
  size_t main_output = 0;         // That of --scores, or the first with labels, or the first.
  size_t label_count = 0;         // Zero without labels.
  std::string yolo_task;          // As Ultralytics' exporter states it.
  size_t yolo_keypoint_size = 3;  // x and y, and with 3 a score.
  const TaskOptions& options;

  const OutputOutline& main() const { return outputs[main_output]; }
  // True if nothing but the main output can hold the answer.
  bool has_one_answer() const { return outputs.size() == 1 || options.labels.scores; }
  bool is_asked_for(Task task) const { return options.task == task; }
};

enum class ShapeSource { kFile, kRunner };

// The runner knows its outputs' shapes once it has been prepared.
ModelOutline outline_model(const Session& session, const TaskOptions& options, ShapeSource source);

}  // namespace keel::tools
