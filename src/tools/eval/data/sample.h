// One file of an evaluation, and what is known to be true of it.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "src/tools/tasks/answer.h"

namespace keel::tools {

// Of a COCO image or category.
using CocoId = std::variant<int64_t, std::string>;

struct Annotation {
  size_t label = 0;
  Box box;
  double area = 0;
  bool is_crowd = false;
  bool is_ignored = false;          // Finding it is no mistake, and neither is missing it.
  std::vector<Keypoint> keypoints;  // The score is 1 for those that are marked, and 0 for others.
};

struct PictureAnnotations {
  std::vector<Annotation> objects;
  bool is_relative = false;  // In shares of the picture, and not in pixels.
  int width = 0;             // Zero if they do not say.
  int height = 0;
  std::optional<CocoId> id;
};

// A token that is left out of scoring, such as the second piece of a word.
inline constexpr int64_t kNoTag = -1;

struct Sample {
  std::string name;  // Relative to the folder, or as the list has it.
  std::string path;
  std::optional<size_t> label;
  std::string reference;  // The file of expected outputs, if there is one.
  std::optional<PictureAnnotations> annotations;
  std::string mask;  // The file of each pixel's class, if there is one.
  std::vector<int64_t> tags;
};

// Returns false to stop.
using SampleVisitor = std::function<bool(Sample)>;

}  // namespace keel::tools
