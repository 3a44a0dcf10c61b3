// What the outputs of one run say, in the terms of the model's task.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "src/tools/io/formats/image.h"
#include "src/tools/io/formats/json.h"
#include "src/tools/session/labels.h"
#include "src/tools/tasks/task.h"

namespace keel::tools {

struct Keypoint {
  double x = 0;
  double y = 0;
  double score = 0;
};

// A keypoint under this score is a guess, and is neither drawn nor compared.
inline constexpr double kLeastKeypointScore = 0.3;

struct Detection {
  size_t label = 0;
  double score = 0;
  Box box;
  std::vector<Keypoint> keypoints;
};

// A class for each pixel, row by row.
struct ClassMap {
  static constexpr uint16_t kNone = 65535;  // Outside what the model saw, or not annotated.

  int width = 0;
  int height = 0;
  std::vector<uint16_t> classes;
};

struct TokenClass {
  size_t position = 0;
  size_t label = 0;
  double score = 0;
};

// Only the members of its task are filled in.
struct Answer {
  Task task = Task::kUnknown;
  // Of the picture, in whose pixels the objects and the mask lie.
  int width = 0;
  int height = 0;
  std::vector<double> values;      // The classes' scores, or the embedding.
  std::vector<Detection> objects;  // The highest score first.
  ClassMap mask;
  std::vector<TokenClass> tokens;  // Without padding.
};

double area_of(const Box& box);
double intersection_of(const Box& a, const Box& b);
// Intersection over union.
double iou_of(const Box& a, const Box& b);
Box extent_of(std::span<const Keypoint> keypoints);

// The nearest pixel of `map` for each of a picture on which it covers `placement.view`.
ClassMap project(const ClassMap& map, const Placement& placement);
// Pairs of a class and its pixels, the largest first.
std::vector<std::pair<size_t, int64_t>> class_areas(const ClassMap& map);

// Each table has at most `rows` rows. Nothing for a classification, which is shown with its output.
std::string to_text(const Answer& answer, const Labels& labels, size_t rows);
// Sets the members of the answer's task, but not the pixels of a mask.
void add_to_json(const Answer& answer, const Labels& labels, Json& object);
Json to_json(const Detection& object, const std::string& label);
Detection read_detection(JsonView stored);
// With `runs`: a class, or -1 for none, and how many pixels in a row have it; and so on.
Json to_json(const ClassMap& map);
ClassMap read_class_map(JsonView stored, int longest_side);

}  // namespace keel::tools
