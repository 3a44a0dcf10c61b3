#include "src/tools/tasks/answer.h"

#include <algorithm>
#include <cmath>

namespace keel::tools {

double area_of(const Box& box) { return box.width * box.height; }

double intersection_of(const Box& a, const Box& b) {
  const double width = std::min(a.x + a.width, b.x + b.width) - std::max(a.x, b.x);
  const double height = std::min(a.y + a.height, b.y + b.height) - std::max(a.y, b.y);
  return width > 0 && height > 0 ? width * height : 0;
}

double iou_of(const Box& a, const Box& b) {
  const double shared = intersection_of(a, b);
  return shared == 0 ? 0 : shared / (area_of(a) + area_of(b) - shared);
}

Box extent_of(std::span<const Keypoint> keypoints) {
  if (keypoints.empty()) return {};
  const auto [left, right] = std::ranges::minmax(keypoints, {}, &Keypoint::x);
  const auto [top, bottom] = std::ranges::minmax(keypoints, {}, &Keypoint::y);
  return {left.x, top.y, right.x - left.x, bottom.y - top.y};
}

ClassMap project(const ClassMap& map, const Placement& placement) {
  // For each pixel along an axis, the map's; or -1.
  const auto sources = [](int count, double begin, double length, int map_size) {
    std::vector<int> found(count);
    for (int i = 0; i < count; ++i) {
      const double place = std::floor((i + 0.5 - begin) * map_size / length);
      found[i] = place >= 0 && place < map_size ? static_cast<int>(place) : -1;
    }
    return found;
  };
  const Box& view = placement.view;
  const std::vector<int> columns = sources(placement.width, view.x, view.width, map.width);
  ClassMap result{placement.width, placement.height};
  result.classes.reserve(columns.size() * placement.height);
  for (const int row : sources(placement.height, view.y, view.height, map.height)) {
    for (const int column : columns) {
      result.classes.push_back(row < 0 || column < 0
                                   ? ClassMap::kNone
                                   : map.classes[static_cast<size_t>(row) * map.width + column]);
    }
  }
  return result;
}

std::vector<std::pair<size_t, int64_t>> class_areas(const ClassMap& map) {
  std::vector<int64_t> pixels(size_t{ClassMap::kNone} + 1);
  for (const uint16_t each : map.classes) ++pixels[each];
  std::vector<std::pair<size_t, int64_t>> areas;
  for (size_t label = 0; label < ClassMap::kNone; ++label) {
    if (pixels[label] > 0) areas.emplace_back(label, pixels[label]);
  }
  std::ranges::sort(areas, {},
                    [](const auto& each) { return std::pair(-each.second, each.first); });
  return areas;
}

}  // namespace keel::tools
