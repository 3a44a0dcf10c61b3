// What a model is for.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "src/tools/session/labels.h"

namespace keel::tools {

enum class Task {
  kUnknown,
  kClassification,
  kDetection,
  kSegmentation,
  kKeypoints,
  kTokenClassification,
  kEmbedding,
};

// As --task and the JSON spell it.
const char* task_name(Task task);
// Rejects any other name. "unknown" is one only in stored results.
Task parse_task(std::string_view name);

inline bool finds_objects(Task task) {
  return task == Task::kDetection || task == Task::kKeypoints;
}

// Of one output, as `keel run` ranks them. More are taken for something else than classes.
inline constexpr size_t kMostRowsOfScores = 8;

struct TaskOptions {
  std::optional<Task> task;  // Without one, it is recognised.
  const char* task_source = "from flags";
  LabelOptions labels;
  std::optional<double> min_score;  // Of an object. The default depends on the model.
  std::optional<double> nms_iou;
  std::vector<double> anchors;  // Widths and heights, in the input's pixels.
  // The name or the index of the input that marks real tokens, or "none".
  std::optional<std::string> padding_mask;
  // The caller has asked for the highest classes, which decides where a row could be anything.
  bool expects_classes = false;
  // For scoring: unlikely objects count too, and a single score decides between two classes.
  bool is_for_scoring = false;
  size_t extra_output_count = 0;  // The runner's last outputs, which are intermediate tensors.
};

}  // namespace keel::tools
