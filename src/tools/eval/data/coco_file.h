// COCO's file of annotations, as it stands.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "src/tools/eval/data/sample.h"

namespace keel::tools {

struct CocoImage {
  std::string file;
  PictureAnnotations annotations;  // Their labels are positions in `CocoFile::categories`.
};

struct CocoCategory {
  CocoId id;
  std::string name;
  bool is_used = false;
};

struct CocoFile {
  std::map<CocoId, CocoImage> images;  // pycocotools breaks ties of scores in this order.
  std::vector<CocoCategory> categories;
};

// With a `keypoint_count` other than zero, each annotation must have as many keypoints.
CocoFile parse_coco(std::string_view text, size_t keypoint_count, Observer& observer);

std::string to_text(const CocoId& id);
Json to_json(const CocoId& id);

}  // namespace keel::tools
