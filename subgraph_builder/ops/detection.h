// Choosing boxes.
//   NON_MAX_SUPPRESSION_V4  boxes [n, 4], scores [n], the most to keep, overlap threshold and score
//                           threshold, to indices and their count
//   NON_MAX_SUPPRESSION_V5  also takes the sigma of soft suppression, and gives scores as output 1
//   TFLite_Detection_PostProcess  box codes [1, n, 4 or more], class scores [1, n, classes] and
//                           anchors [n, 4], to boxes, classes, scores and their count
#pragma once

#include <array>
#include <cstdint>

#include "subgraph_builder/ops/definition.h"

namespace keel::core {

struct DetectionAttributes {
  int64_t classes;  // The scores may have one more in front, for the background.
  int64_t max_detections;
  int64_t classes_per_detection;
  int64_t detections_per_class;
  // Whether each class suppresses on its own. Otherwise a box competes with its best class.
  bool per_class;
  float score_threshold;
  float overlap_threshold;
  std::array<float, 4> code_scales;  // y, x, height, width
};

void define_detection_operators(OpTable& table);

}  // namespace keel::core
