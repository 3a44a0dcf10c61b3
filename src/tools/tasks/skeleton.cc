#include "src/tools/tasks/skeleton.h"

namespace keel::tools {
namespace {

constexpr const char* kCocoNames[kCocoKeypointCount] = {
    "nose",           "left_eye",   "right_eye",   "left_ear",   "right_ear",   "left_shoulder",
    "right_shoulder", "left_elbow", "right_elbow", "left_wrist", "right_wrist", "left_hip",
    "right_hip",      "left_knee",  "right_knee",  "left_ankle", "right_ankle"};
constexpr Bone kCocoBones[] = {{0, 1},   {0, 2},   {1, 3},   {2, 4},  {5, 6},  {5, 7},
                               {7, 9},   {6, 8},   {8, 10},  {5, 11}, {6, 12}, {11, 12},
                               {11, 13}, {13, 15}, {12, 14}, {14, 16}};

constexpr const char* kBlazePoseNames[kBlazePoseKeypointCount] = {
    "nose",        "left_eye_inner",  "left_eye",        "left_eye_outer", "right_eye_inner",
    "right_eye",   "right_eye_outer", "left_ear",        "right_ear",      "mouth_left",
    "mouth_right", "left_shoulder",   "right_shoulder",  "left_elbow",     "right_elbow",
    "left_wrist",  "right_wrist",     "left_pinky",      "right_pinky",    "left_index",
    "right_index", "left_thumb",      "right_thumb",     "left_hip",       "right_hip",
    "left_knee",   "right_knee",      "left_ankle",      "right_ankle",    "left_heel",
    "right_heel",  "left_foot_index", "right_foot_index"};
constexpr Bone kBlazePoseBones[] = {{0, 2},   {0, 5},   {2, 7},   {5, 8},   {9, 10},  {11, 12},
                                    {11, 13}, {13, 15}, {15, 19}, {12, 14}, {14, 16}, {16, 20},
                                    {11, 23}, {12, 24}, {23, 24}, {23, 25}, {25, 27}, {27, 31},
                                    {24, 26}, {26, 28}, {28, 32}};

}  // namespace

Skeleton skeleton_of(size_t keypoint_count) {
  if (keypoint_count == kCocoKeypointCount) return {kCocoNames, kCocoBones};
  if (keypoint_count == kBlazePoseKeypointCount) return {kBlazePoseNames, kBlazePoseBones};
  return {};
}

}  // namespace keel::tools
