// Models of poses and landmarks, other than YOLO's.
#include <algorithm>
#include <utility>

#include "src/tools/tasks/heads/head.h"
#include "src/tools/tasks/skeleton.h"

namespace keel::tools {
namespace {

Head keypoints_head(std::string description, size_t output, size_t count) {
  return {.task = Task::kKeypoints,
          .description = std::move(description),
          .output = output,
          .class_count = 1,
          .keypoint_count = count};
}

// For a model that gives one pose, and so neither a box nor a score of its own.
Answer single_pose(std::vector<Keypoint> keypoints) {
  double sum = 0;
  for (const Keypoint& each : keypoints) sum += each.score;
  const Box box = extent_of(keypoints);
  const double score = sum / keypoints.size();
  return {.objects = {{0, score, box, std::move(keypoints)}}};
}

std::vector<Keypoint> read_y_x_score(const double* values, size_t count) {
  std::vector<Keypoint> keypoints;
  for (size_t k = 0; k < count; ++k, values += 3)
    keypoints.push_back({values[1], values[0], values[2]});
  return keypoints;
}

// The keypoints, then top, left, bottom, right and a score.
constexpr size_t kMultiPoseSize = 3 * kCocoKeypointCount + 5;

Answer decode_multi_pose(size_t index, const HeadInput& input) {
  const RealTensor poses = input.output(index);
  expect_layout(poses.values.size() % kMultiPoseSize == 0, index, poses);
  Answer answer;
  for (size_t at = 0; at < poses.values.size(); at += kMultiPoseSize) {
    const double* box = &poses.values[at + 3 * kCocoKeypointCount];
    answer.objects.push_back({0,
                              box[4],
                              {box[1], box[0], box[3] - box[1], box[2] - box[0]},
                              read_y_x_score(&poses.values[at], kCocoKeypointCount)});
  }
  return answer;
}

// The output [1, H, W, channels], if there is one.
std::optional<size_t> find_maps(const ModelOutline& model, int64_t channels) {
  for (size_t i = 0; i < model.outputs.size(); ++i) {
    const Shape& shape = model.outputs[i].shape;
    if (shape.size() == 4 && shape[0] == 1 && shape[1] > 1 && shape[3] == channels) return i;
  }
  return std::nullopt;
}

struct HeatmapLayout {
  size_t heatmaps;
  std::optional<size_t> offsets;  // PoseNet's: in pixels, for y of all keypoints and then for x.
  bool are_channels_first;
  size_t keypoints;
};

Answer decode_heatmaps(const HeatmapLayout& layout, const HeadInput& input) {
  const RealTensor maps = input.output(layout.heatmaps);
  const size_t count = layout.keypoints;
  const size_t height_axis = layout.are_channels_first ? 2 : 1;
  expect_layout(maps.shape.size() == 4 && maps.shape[0] == 1 && !maps.values.empty() &&
                    std::cmp_equal(maps.shape[layout.are_channels_first ? 1 : 3], count),
                layout.heatmaps, maps);
  const RealTensor offsets = layout.offsets ? input.output(*layout.offsets) : RealTensor();
  if (layout.offsets) {
    expect_layout(offsets.values.size() == 2 * maps.values.size(), *layout.offsets, offsets);
  }
  const size_t height = maps.shape[height_axis];
  const size_t width = maps.shape[height_axis + 1];
  const size_t stride = layout.are_channels_first ? 1 : count;
  std::vector<Keypoint> keypoints;
  for (size_t k = 0; k < count; ++k) {
    const double* map = &maps.values[layout.are_channels_first ? k * height * width : k];
    const size_t peak = highest(map, height * width, stride);
    const size_t row = peak / width;
    const size_t column = peak % width;
    if (!layout.offsets) {
      keypoints.push_back({(column + 0.5) / width, (row + 0.5) / height, map[peak * stride]});
      continue;
    }
    // PoseNet's first and last cells lie on the input's edges, and its heatmaps are logits.
    const double* offset = &offsets.values[2 * count * peak + k];
    keypoints.push_back({column / std::max(width - 1.0, 1.0) + offset[count] / input.picture.width,
                         row / std::max(height - 1.0, 1.0) + offset[0] / input.picture.height,
                         sigmoid(map[peak * stride])});
  }
  return single_pose(std::move(keypoints));
}

}  // namespace

std::optional<Head> movenet_head(const ModelOutline& model) {
  constexpr int64_t kMostPeople = 32;
  const Shape& shape = model.main().shape;
  const size_t index = model.main_output;
  if (!model.picture || !model.has_one_answer() || !model.main().is_real) return std::nullopt;
  const bool is_asked = model.is_asked_for(Task::kKeypoints);
  std::optional<Head> head;
  if (shape.size() == 3 && shape[0] == 1 && shape[1] <= kMostPeople && shape[2] == kMultiPoseSize) {
    head = keypoints_head("MoveNet's poses", index, kCocoKeypointCount);
    head->shown_min_score = 0.2;
    head->decode = [index](const HeadInput& input) { return decode_multi_pose(index, input); };
  } else if (shape.size() >= 3 && shape.back() == 3 && shape.end()[-2] > 0 &&
             std::cmp_equal(element_count(shape), 3 * shape.end()[-2]) &&
             (is_asked || shape == Shape{1, 1, kCocoKeypointCount, 3})) {
    const size_t count = shape.end()[-2];
    head = keypoints_head("y, x and a score for each, as MoveNet gives them", index, count);
    head->decode = [index, count](const HeadInput& input) {
      const RealTensor pose = input.output(index);
      expect_layout(pose.values.size() == 3 * count, index, pose);
      return single_pose(read_y_x_score(pose.values.data(), count));
    };
  }
  if (head) head->convention = {"MoveNet", 1};
  return head;
}

// MediaPipe's row of x, y and z in pixels. For a body each has the logits of being visible and of
// being present too, and there is a heatmap for each.
std::optional<Head> landmarks_head(const ModelOutline& model) {
  const Shape& shape = model.main().shape;
  if (!model.picture || !model.main().is_real || shape.empty() || shape.back() == 0 ||
      std::cmp_not_equal(element_count(shape), shape.back())) {
    return std::nullopt;
  }
  const size_t length = shape.back();
  const bool is_body = length % 5 == 0 && length / 5 >= kBlazePoseKeypointCount &&
                       find_maps(model, shape.back() / 5);
  if (!is_body && (length % 3 != 0 || !model.is_asked_for(Task::kKeypoints))) return std::nullopt;
  // Those after the body's serve to track it.
  const size_t count = is_body ? kBlazePoseKeypointCount : length / 3;
  Head head =
      keypoints_head("x, y and z in pixels, as MediaPipe gives them", model.main_output, count);
  head.convention = {"MediaPipe", 255};
  head.decode = [=, index = model.main_output](const HeadInput& input) {
    const RealTensor row = input.output(index);
    expect_layout(row.values.size() == length, index, row);
    std::vector<Keypoint> keypoints;
    for (size_t k = 0; k < count; ++k) {
      const double* values = &row.values[k * (is_body ? 5 : 3)];
      keypoints.push_back({values[0] / input.picture.width, values[1] / input.picture.height,
                           is_body ? sigmoid(values[3]) : 1});
    }
    return single_pose(std::move(keypoints));
  };
  return head;
}

std::optional<Head> heatmaps_head(const ModelOutline& model) {
  if (!model.picture) return std::nullopt;
  const std::optional<size_t> heatmaps = find_maps(model, kCocoKeypointCount);
  const std::optional<size_t> offsets = find_maps(model, 2 * kCocoKeypointCount);
  const Shape& shape = model.main().shape;
  HeatmapLayout layout{};
  if (heatmaps && offsets) {
    layout = {*heatmaps, offsets, false, kCocoKeypointCount};
  } else if (model.is_asked_for(Task::kKeypoints) && shape.size() == 4 && shape[0] == 1) {
    const bool is_first = has_channels_first(shape, *model.picture);
    layout = {model.main_output, std::nullopt, is_first,
              static_cast<size_t>(shape[is_first ? 1 : 3])};
  } else {
    return std::nullopt;
  }
  Head head =
      keypoints_head(layout.offsets ? "PoseNet's heatmaps and offsets" : "the peaks of heatmaps",
                     layout.heatmaps, layout.keypoints);
  head.decode = [layout](const HeadInput& input) { return decode_heatmaps(layout, input); };
  return head;
}

}  // namespace keel::tools
