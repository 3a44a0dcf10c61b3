// A class for each pixel: as its number, as a score for each class, or as one score of being the
// foreground.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "src/tools/session/label_file.h"
#include "src/tools/tasks/heads/head.h"

namespace keel::tools {
namespace {

struct MaskLayout {
  size_t output = 0;
  size_t rank = 0;
  bool are_channels_first = false;
  int64_t channels = 1;
  bool holds_classes = false;
  double foreground_above = 0;  // For one score.

  size_t height_axis() const { return are_channels_first ? 2 : 1; }
};

Answer decode_mask_output(const MaskLayout& layout, const HeadInput& input) {
  const RealTensor scores = input.output(layout.output);
  const Shape& shape = scores.shape;
  expect_layout(shape.size() == layout.rank && !scores.values.empty(), layout.output, scores);
  const int64_t height = shape[layout.height_axis()];
  const int64_t width = shape[layout.height_axis() + 1];
  const size_t pixels = height * width;
  expect_layout(scores.values.size() == pixels * layout.channels && std::in_range<int>(pixels),
                layout.output, scores);
  ClassMap mask{static_cast<int>(width), static_cast<int>(height), std::vector<uint16_t>(pixels)};
  for (size_t i = 0; i < pixels; ++i) {
    const double* first = &scores.values[layout.are_channels_first ? i : i * layout.channels];
    size_t label = 0;
    if (layout.holds_classes) {
      label = as_class(*first).value_or(ClassMap::kNone);
    } else if (layout.channels == 1) {
      label = *first > layout.foreground_above ? 1 : 0;
    } else {
      label = highest(first, layout.channels, layout.are_channels_first ? pixels : 1);
    }
    mask.classes[i] = static_cast<uint16_t>(label);
  }
  return {.mask = std::move(mask)};
}

// The size of the axis that ARG_MAX took away, or zero.
size_t classes_before_arg_max(const OutputOutline& output, const ModelOutline& model) {
  const Shape& scores = output.producer_input;
  if (output.producer != "ARG_MAX" || scores.size() != 4) return 0;
  const int64_t count = scores[has_channels_first(scores, *model.picture) ? 1 : 3];
  return count > 1 && std::cmp_less(count, kMostClasses) ? count : 0;
}

// Depth maps, pictures, heatmaps and features have such shapes too.
bool is_evident(const MaskLayout& layout, const ModelOutline& model) {
  const OutputOutline& output = model.main();
  const int64_t height = output.shape[layout.height_axis()];
  const int64_t width = output.shape[layout.height_axis() + 1];
  if (!model.has_one_answer() || height < 2 || width < 2) return false;
  const bool is_full_size = height == model.picture->height && width == model.picture->width;
  if (layout.holds_classes) return is_full_size || output.producer == "ARG_MAX";
  if (layout.channels == 1) return is_full_size && output.producer == "LOGISTIC";
  if (output.has_axis_labels || output.producer == "SOFTMAX") return true;
  if (layout.channels == 3 || layout.channels == 4) return false;
  return is_full_size || std::cmp_equal(model.label_count, layout.channels);
}

}  // namespace

std::optional<Head> segmentation_head(const ModelOutline& model) {
  const OutputOutline& output = model.main();
  const Shape& shape = output.shape;
  if (!model.picture || !output.is_real || shape.size() < 3 || shape.size() > 4 || shape[0] != 1) {
    return std::nullopt;
  }
  MaskLayout layout{.output = model.main_output, .rank = shape.size()};
  if (shape.size() == 4) {
    layout.are_channels_first = has_channels_first(shape, *model.picture);
    layout.channels = shape[layout.are_channels_first ? 1 : 3];
  }
  if (layout.channels < 1 || std::cmp_greater(layout.channels, kMostClasses)) return std::nullopt;
  // Bytes in one channel may be a grey picture.
  const bool is_wide = output.type.starts_with("int32") || output.type.starts_with("int64");
  const bool is_asked = model.is_asked_for(Task::kSegmentation);
  layout.holds_classes = layout.channels == 1 && (output.producer == "ARG_MAX" ||
                                                  (output.is_whole && (is_wide || is_asked)));
  const bool is_probability = output.producer == "LOGISTIC" || output.type.starts_with("bool");
  layout.foreground_above = is_probability ? 0.5 : 0;
  if (!is_asked && !is_evident(layout, model)) return std::nullopt;
  return Head{
      .task = Task::kSegmentation,
      .description = layout.holds_classes ? "a class for each pixel"
                     : layout.channels > 1
                         ? "scores for each pixel"
                         : fmt::format("a pixel is of class 1 where its score is above {}",
                                       layout.foreground_above),
      .output = layout.output,
      .class_count = layout.holds_classes ? classes_before_arg_max(output, model)
                                          : std::max<size_t>(layout.channels, 2),
      .decode = [layout](const HeadInput& input) { return decode_mask_output(layout, input); }};
}

}  // namespace keel::tools
