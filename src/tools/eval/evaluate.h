#pragma once

#include <string>

#include "src/tools/eval/data/dataset.h"
#include "src/tools/eval/results.h"
#include "src/tools/session/input_loader.h"
#include "src/tools/tasks/task.h"

namespace keel::tools {

struct Shard {
  int64_t number = 1;  // From 1.
  int64_t count = 1;

  bool holds(int64_t position) const { return position % count == number - 1; }
};

struct EvaluationOptions {
  SessionOptions session;  // Here the default is one thread.
  InputOptions inputs;
  TaskOptions task;
  DataOptions data;
  std::vector<double> keypoint_sigmas;  // One, or one for each keypoint. Empty for COCO's.
  std::optional<int> ignored_value;     // Of the pixels of a mask that do not count.
  std::string references;               // A folder of expected outputs, or empty.
  int64_t limit = INT64_MAX;            // Of samples.
  Shard shard;
  int64_t workers = 0;      // Samples at a time. Zero fills the cores.
  std::string checkpoint;   // A file that keeps progress and is resumed from, or empty.
  std::string predictions;  // A file to get a line of JSON for each file that is scored, or empty.
  // The caller's words for those of the options that can change a result. Only evaluations with
  // the same text resume and merge.
  std::string settings;
};

// If it fails or is stopped, what it has done is in the checkpoint.
Evaluation evaluate(EvaluationOptions options, Observer& observer);

}  // namespace keel::tools
