// The keypoints of a person, in the orders that pose models use.
#pragma once

#include <cstddef>
#include <span>
#include <string>

namespace keel::tools {

inline constexpr size_t kCocoKeypointCount = 17;
inline constexpr size_t kBlazePoseKeypointCount = 33;

struct Bone {
  size_t from;
  size_t to;
};

struct Skeleton {
  std::span<const char* const> names;
  std::span<const Bone> bones;

  // The keypoint's number if it has no name.
  std::string name(size_t index) const {
    return index < names.size() ? names[index] : std::to_string(index);
  }
};

// Empty for any other count.
Skeleton skeleton_of(size_t keypoint_count);

}  // namespace keel::tools
