// YOLO's heads, which give a candidate for each cell of a few grids and leave it to the caller to
// suppress those that overlap.
#include <algorithm>
#include <numeric>
#include <utility>

#include "src/tools/common/failure.h"
#include "src/tools/tasks/heads/head.h"
#include "src/tools/tasks/skeleton.h"

namespace keel::tools {
namespace {

constexpr PictureConvention kLetterbox = {"YOLO", 255, Fit::kPad, 114};
constexpr size_t kMostObjects = 300;
constexpr int64_t kBoxSize = 4;
constexpr int64_t kAnchorsOfACell = 3;

Head yolo_defaults(Task task, std::string description, size_t output, size_t classes) {
  return {.task = task,
          .description = std::move(description),
          .output = output,
          .class_count = classes,
          .shown_min_score = 0.25,
          .scored_min_score = 0.001,
          .nms_iou = 0.7,
          .convention = kLetterbox};
}

// Non-maximum suppression within each class.
std::vector<Detection> suppress_overlaps(std::vector<Detection> candidates, double most_iou) {
  std::ranges::stable_sort(candidates, std::greater(), &Detection::score);
  std::vector<Detection> kept;
  for (Detection& candidate : candidates) {
    const auto hides = [&](const Detection& surer) {
      return surer.label == candidate.label && iou_of(surer.box, candidate.box) > most_iou;
    };
    if (std::ranges::none_of(kept, hides)) kept.push_back(std::move(candidate));
    if (kept.size() == kMostObjects) break;
  }
  return kept;
}

Box around(double x, double y, double width, double height) {
  return {x - width / 2, y - height / 2, width, height};
}

// True if grids of the usual strides have this many cells.
bool are_grid_cells(int64_t count, PictureSize picture) {
  for (const auto& [finest, coarsest] : {std::pair(8, 32), {8, 64}, {4, 32}, {16, 32}}) {
    int64_t cells = 0;
    for (int stride = finest; stride <= coarsest; stride *= 2) {
      cells += ((picture.width + stride - 1) / stride) * ((picture.height + stride - 1) / stride);
    }
    if (cells == count) return true;
  }
  return false;
}

// One output, whose candidates each have a centre, a size, perhaps an objectness, a score for each
// class and perhaps keypoints.
struct CandidateLayout {
  size_t output = 0;
  bool are_candidates_last = false;
  int64_t attributes = 0;
  bool has_objectness = false;
  // Corners, a score and a class in place of those, from a model that needs no suppression.
  bool is_end_to_end = false;
  size_t classes = 0;
  size_t keypoints = 0;
  size_t keypoint_size = 3;
};

class Candidates {
 public:
  Candidates(const CandidateLayout& layout, const HeadInput& input)
      : layout_(layout), tensor_(input.output(layout.output)), picture_(input.picture) {
    const Shape& shape = tensor_.shape;
    expect_layout(shape.size() == 3 && shape[0] == 1 &&
                      shape[layout.are_candidates_last ? 1 : 2] == layout.attributes,
                  layout.output, tensor_);
    count_ = tensor_.values.size() / layout.attributes;
  }

  size_t count() const { return count_; }
  size_t attribute_stride() const { return layout_.are_candidates_last ? count_ : 1; }
  const double& at(size_t candidate, size_t attribute) const {
    return tensor_.values[layout_.are_candidates_last ? attribute * count_ + candidate
                                                      : candidate * layout_.attributes + attribute];
  }

  // Exporters give pixels or shares of the input. Candidates lie all over it, so that in pixels
  // some are far beyond 1. This is the whole input in the unit of `attribute` and the next.
  PictureSize unit_of(size_t attribute) const {
    constexpr double kBeyondAnyShare = 4;
    for (size_t i = 0; i < count_; ++i) {
      if (std::max(at(i, attribute), at(i, attribute + 1)) > kBeyondAnyShare) return picture_;
    }
    return {1, 1};
  }

 private:
  const CandidateLayout& layout_;
  RealTensor tensor_;
  PictureSize picture_;
  size_t count_ = 0;
};

Answer decode_candidates(const CandidateLayout& layout, const HeadInput& input) {
  const Candidates all(layout, input);
  const size_t first_class = kBoxSize + (layout.has_objectness ? 1 : 0);
  const size_t first_keypoint = layout.attributes - layout.keypoints * layout.keypoint_size;
  const PictureSize unit = all.unit_of(layout.is_end_to_end ? 2 : 0);
  const PictureSize point_unit = layout.keypoints > 0 ? all.unit_of(first_keypoint) : unit;
  std::vector<Detection> found;
  for (size_t i = 0; i < all.count(); ++i) {
    const Box stated = {all.at(i, 0) / unit.width, all.at(i, 1) / unit.height,
                        all.at(i, 2) / unit.width, all.at(i, 3) / unit.height};
    Detection object;
    if (layout.is_end_to_end) {
      const std::optional<size_t> label = as_class(all.at(i, kBoxSize + 1));
      if (!label) continue;
      object = {*label,
                all.at(i, kBoxSize),
                {stated.x, stated.y, stated.width - stated.x, stated.height - stated.y}};
    } else {
      object.label = highest(&all.at(i, first_class), layout.classes, all.attribute_stride());
      object.score =
          all.at(i, first_class + object.label) * (layout.has_objectness ? all.at(i, kBoxSize) : 1);
      object.box = around(stated.x, stated.y, stated.width, stated.height);
    }
    if (!(object.score >= input.min_score)) continue;
    for (size_t k = 0; k < layout.keypoints; ++k) {
      const size_t at = first_keypoint + k * layout.keypoint_size;
      object.keypoints.push_back({all.at(i, at) / point_unit.width,
                                  all.at(i, at + 1) / point_unit.height,
                                  layout.keypoint_size > 2 ? all.at(i, at + 2) : 1});
    }
    found.push_back(std::move(object));
  }
  if (layout.is_end_to_end) return {.objects = std::move(found)};
  return {.objects = suppress_overlaps(std::move(found), input.nms_iou)};
}

// The candidates' output, and how many of their attributes weigh the prototypes of instance masks.
std::optional<std::pair<size_t, int64_t>> find_candidates(const ModelOutline& model) {
  const auto has_rank = [&](size_t i, size_t rank) {
    const OutputOutline& output = model.outputs[i];
    return output.is_real && output.shape.size() == rank && output.shape[0] == 1;
  };
  if (model.has_one_answer() && has_rank(model.main_output, 3)) return {{model.main_output, 0}};
  for (size_t i = 0; i < 2 && model.outputs.size() == 2; ++i) {
    constexpr int64_t kPrototypes = 32;
    if (has_rank(i, 3) && has_rank(1 - i, 4) && model.outputs[1 - i].shape[3] == kPrototypes) {
      return {{i, kPrototypes}};
    }
  }
  return std::nullopt;
}

std::optional<CandidateLayout> find_layout(const ModelOutline& model, bool is_pose) {
  const auto found = find_candidates(model);
  if (!found) return std::nullopt;
  const auto [output, mask_weights] = *found;
  const Shape& shape = model.outputs[output].shape;
  const auto labels = static_cast<int64_t>(model.label_count);
  const auto fits_labels = [&, weights = mask_weights](int64_t size, int64_t others) {
    return labels > 0 && size == kBoxSize + others + labels + weights;
  };
  const bool has_cells_last = are_grid_cells(shape[2], *model.picture);
  const bool has_anchors_first =
      shape[1] % kAnchorsOfACell == 0 && are_grid_cells(shape[1] / kAnchorsOfACell, *model.picture);
  const bool is_stated = model.options.task || !model.yolo_task.empty();
  const bool is_last = has_cells_last || (!has_anchors_first && shape[2] > shape[1] &&
                                          !fits_labels(shape[2], 0) && !fits_labels(shape[2], 1));
  CandidateLayout layout{.output = output,
                         .are_candidates_last = is_last,
                         .attributes = shape[is_last ? 1 : 2],
                         .keypoint_size = model.yolo_keypoint_size};
  const int64_t size = layout.attributes - mask_weights;
  // With a candidate for each cell and an objectness, YOLOX leaves its boxes undecoded.
  const bool is_evident = has_cells_last || has_anchors_first || fits_labels(layout.attributes, 0);
  if (!is_stated && !is_evident) return std::nullopt;
  constexpr int64_t kEndToEndSize = 6;
  const bool may_be_end_to_end =
      !is_last && !has_anchors_first && !are_grid_cells(shape[1], *model.picture);
  layout.is_end_to_end = may_be_end_to_end && (is_pose || (size == kEndToEndSize && labels != 1) ||
                                               !model.yolo_task.empty());
  layout.has_objectness =
      fits_labels(layout.attributes, 1) || (!is_last && !fits_labels(layout.attributes, 0));
  const int64_t after_box = size - kBoxSize - (layout.has_objectness ? 1 : 0);
  const int64_t classes = layout.is_end_to_end ? 1
                          : is_pose            ? std::max<int64_t>(labels, 1)
                                               : after_box;
  const int64_t rest = layout.is_end_to_end ? size - kEndToEndSize : after_box - classes;
  if (classes < 1 || rest < 0 || (rest > 0) != is_pose || rest % layout.keypoint_size != 0) {
    return std::nullopt;
  }
  layout.classes = layout.is_end_to_end ? 0 : classes;
  layout.keypoints = rest / layout.keypoint_size;
  // As many numbers as a person's pose has.
  if (!is_stated && labels == 0 && layout.classes == 1 + 3 * kCocoKeypointCount)
    return std::nullopt;
  return layout;
}

// Darknet's layers as they are: a grid for each scale, whose cells have a few anchors.
struct GridLayout {
  std::vector<size_t> outputs;  // The finest grid first.
  std::vector<double> anchors;  // The smallest first.
  size_t anchors_of_a_cell = 0;
  size_t classes = 0;
};

Answer decode_grids(const GridLayout& layout, const HeadInput& input) {
  const size_t size = kBoxSize + 1 + layout.classes;
  const double* anchors = layout.anchors.data();
  std::vector<Detection> found;
  for (const size_t output : layout.outputs) {
    const RealTensor grid = input.output(output);
    const Shape& shape = grid.shape;
    expect_layout(shape.size() == 4 && shape[0] == 1 &&
                      std::cmp_equal(shape[3], layout.anchors_of_a_cell * size),
                  output, grid);
    for (size_t i = 0; i < grid.values.size() / size; ++i) {
      const double* logits = &grid.values[i * size];
      const size_t label = highest(logits + kBoxSize + 1, layout.classes);
      const double score = sigmoid(logits[kBoxSize]) * sigmoid(logits[kBoxSize + 1 + label]);
      if (!(score >= input.min_score)) continue;
      const double* anchor = anchors + 2 * (i % layout.anchors_of_a_cell);
      const size_t column = i / layout.anchors_of_a_cell % shape[2];
      const size_t row = i / layout.anchors_of_a_cell / shape[2];
      found.push_back(
          {label, score,
           around((column + sigmoid(logits[0])) / shape[2], (row + sigmoid(logits[1])) / shape[1],
                  anchor[0] * std::exp(logits[2]) / input.picture.width,
                  anchor[1] * std::exp(logits[3]) / input.picture.height)});
    }
    anchors += 2 * layout.anchors_of_a_cell;
  }
  return {.objects = suppress_overlaps(std::move(found), input.nms_iou)};
}

bool are_all_grids(const ModelOutline& model) {
  return model.picture && std::ranges::all_of(model.outputs, [&](const OutputOutline& each) {
           return each.is_real && each.shape.size() == 4 && each.shape[0] == 1 &&
                  each.shape.back() > kBoxSize + 1 &&
                  each.shape.back() == model.outputs[0].shape.back();
         });
}

}  // namespace

std::optional<Head> yolo_head(const ModelOutline& model) {
  const std::string& stated = model.yolo_task;
  const bool is_pose = stated == "pose" || model.is_asked_for(Task::kKeypoints);
  if (!model.picture || stated == "obb" || stated == "classify") return std::nullopt;
  std::optional<CandidateLayout> layout = find_layout(model, is_pose);
  if (!layout) return std::nullopt;
  const bool gives_poses = is_pose && !model.is_asked_for(Task::kDetection);
  Head head = yolo_defaults(gives_poses ? Task::kKeypoints : Task::kDetection,
                            layout->is_end_to_end    ? "YOLO's list of corners, scores and classes"
                            : layout->has_objectness ? "YOLO's candidates, with an objectness"
                                                     : "YOLO's candidates",
                            layout->output, layout->classes);
  if (!gives_poses) layout->keypoints = 0;
  head.keypoint_count = layout->keypoints;
  head.decode = [found = *layout](const HeadInput& input) {
    return decode_candidates(found, input);
  };
  return head;
}

bool has_yolo_grids(const ModelOutline& model) {
  return model.outputs.size() > 1 && are_all_grids(model) &&
         model.outputs[0].shape != model.outputs[1].shape;
}

std::optional<Head> yolo_grids_head(const ModelOutline& model) {
  const std::vector<double>& anchors = model.options.anchors;
  if (anchors.empty() || !are_all_grids(model)) return std::nullopt;
  const size_t grids = model.outputs.size();
  const size_t channels = model.outputs[0].shape[3];
  GridLayout layout{std::vector<size_t>(grids), anchors, anchors.size() / (2 * grids)};
  if (anchors.size() % (2 * grids) != 0 || channels % layout.anchors_of_a_cell != 0 ||
      channels / layout.anchors_of_a_cell <= kBoxSize + 1) {
    reject("--anchors has {} numbers, which are no widths and heights for {} grids of {} channels",
           anchors.size(), grids, channels);
  }
  layout.classes = channels / layout.anchors_of_a_cell - kBoxSize - 1;
  std::iota(layout.outputs.begin(), layout.outputs.end(), 0);
  std::ranges::stable_sort(layout.outputs, std::greater(),
                           [&](size_t i) { return model.outputs[i].shape[1]; });
  Head head = yolo_defaults(Task::kDetection, "YOLO's grids", 0, layout.classes);
  head.nms_iou = 0.45;  // Darknet's.
  head.decode = [layout](const HeadInput& input) { return decode_grids(layout, input); };
  return head;
}

}  // namespace keel::tools
