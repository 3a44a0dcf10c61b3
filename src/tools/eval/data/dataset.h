// The files of an evaluation, in any of the forms that docs/evaluation.md describes.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "src/tools/eval/data/sample.h"

namespace keel::tools {

struct DataOptions {
  std::string path;    // A folder, a list, or COCO annotations.
  std::string images;  // The folder of the pictures that `path` annotates; empty to look for it.
};

// The data, and what the model makes of it. A Dataset keeps the references.
struct DataContext {
  const DataOptions& options;
  Task task;
  const Labels& labels;
  size_t keypoint_count;
  Observer& observer;
};

struct Dataset {
  // Gives the samples one by one, always in the same order. It rejects labels that name no class,
  // all at once.
  std::function<void(const SampleVisitor&)> visit;
  // The model's classes that the data annotates, with their ids there. Empty if it does not say.
  std::map<size_t, CocoId> categories;
};

Dataset open_dataset(const DataContext& context);

// The task that the form of the data speaks for, if any.
std::optional<Task> task_of_data(const DataOptions& options);
bool is_coco_file(const std::string& path);

}  // namespace keel::tools
