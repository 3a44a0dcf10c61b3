#include <algorithm>
#include <cmath>
#include <utility>

#include "src/tools/common/failure.h"
#include "src/tools/common/text.h"
#include "src/tools/eval/judges/judge.h"
#include "src/tools/io/npy.h"
#include "src/tools/io/numbers.h"
#include "src/tools/io/size_limit.h"

namespace keel::tools {
namespace {

constexpr SizeLimit kMaskLimit{size_t{2} << 30, "a mask"};

constexpr int kWhite = 255;

// Negative numbers mark pixels that do not count.
ClassMap mask_of_array(std::string_view bytes) {
  const Array array = decode_npy(bytes, KEEL_UINT8);
  Shape shape = array.shape();
  if (shape.size() > 2) std::erase(shape, 1);
  const std::vector<double> values = stored_values(array.view());
  if (shape.size() != 2 || values.empty() || values.size() != element_count(shape) ||
      !std::in_range<int>(values.size())) {
    reject("it holds {}, and not a class for each pixel", describe_tensor(array.view()));
  }
  ClassMap mask{static_cast<int>(shape[1]), static_cast<int>(shape[0])};
  for (const double value : values) {
    if (value != std::floor(value) || value > ClassMap::kNone)
      reject("{} is no class number", value);
    mask.classes.push_back(value < 0 ? ClassMap::kNone : static_cast<uint16_t>(value));
  }
  return mask;
}

ClassMap mask_of_picture(std::string_view bytes, bool is_white_a_class, Observer& observer) {
  Image picture = decode_mask(bytes);
  if (has_ambiguous_palette(bytes)) {
    observer.note_once(
        "a mask has a palette of greys, whose positions are taken for the classes; if the greys "
        "are the classes, save it without a palette");
  }
  // The white of 16 bits would otherwise be ClassMap::kNone.
  if (is_white_a_class) std::ranges::replace(picture.samples, UINT16_MAX, uint16_t{kWhite});
  return {picture.width, picture.height, std::move(picture.samples)};
}

void interpret_values(ClassMap& mask, size_t classes, std::optional<int> ignored_value,
                      Observer& observer) {
  const auto has = [&](int value) {
    return std::ranges::find(mask.classes, value) != mask.classes.end();
  };
  if (!ignored_value && classes == 2 && has(kWhite)) {
    if (has(1))
      reject("it has both 1 and 255; if 255 marks pixels to leave out, give --ignore-value 255");
    observer.note_once(
        "there are two classes, so 255 in a mask is taken for class 1; see --ignore-value");
    std::ranges::replace(mask.classes, uint16_t{kWhite}, uint16_t{1});
  }
  const int ignored = ignored_value.value_or(kWhite);
  for (uint16_t& value : mask.classes) {
    if (value == ignored) value = ClassMap::kNone;
    if (value < classes || value == ClassMap::kNone) continue;
    reject("it has the value {}, but the model's classes go from 0 to {}; see --ignore-value",
           value, classes - 1);
  }
}

ClassMap shrunk(const ClassMap& mask) {
  const double scale =
      std::min(static_cast<double>(kWorstCaseMaskSide) / std::max(mask.width, mask.height), 1.0);
  const auto side = [&](int size) { return std::max(static_cast<int>(size * scale), 1); };
  return project(mask, whole_picture(side(mask.width), side(mask.height)));
}

}  // namespace

ClassMap read_mask(const std::string& path, const Labels& labels, std::optional<int> ignored_value,
                   Observer& observer) {
  const std::string bytes = read_file_within(path, kMaskLimit);
  return about(path, [&] {
    ClassMap mask = is_npy(bytes)
                        ? mask_of_array(bytes)
                        : mask_of_picture(bytes, !ignored_value && labels.size() == 2, observer);
    interpret_values(mask, labels.size(), ignored_value, observer);
    return mask;
  });
}

void judge_mask(const SampleRun& run, const Answer& answer, const ClassMap& truth,
                EvaluationResults& results) {
  const ClassMap& found = answer.mask;
  if (found.width != truth.width || found.height != truth.height) {
    reject("the picture has {} x {} pixels, but its mask has {} x {}", found.width, found.height,
           truth.width, truth.height);
  }
  int64_t counted_pixels = 0;
  int64_t wrong = 0;
  for (size_t begin = 0, end = 0; begin < truth.classes.size(); begin = end) {
    const uint16_t is = truth.classes[begin];
    const uint16_t taken_for = found.classes[begin];
    while (end < truth.classes.size() && truth.classes[end] == is &&
           found.classes[end] == taken_for)
      ++end;
    if (is == ClassMap::kNone || taken_for == ClassMap::kNone) continue;
    const auto pixels = static_cast<int64_t>(end - begin);
    results.confusion[{is, taken_for}] += pixels;
    counted_pixels += pixels;
    wrong += is == taken_for ? 0 : pixels;
  }
  results.name_confused_classes(run.decoder.labels());
  if (wrong == 0) return;
  const double share = static_cast<double>(wrong) / counted_pixels;
  WorstCase worst = run.as_worst_case(share, format_percent(share) + " of the pixels are wrong");
  worst.expected = {.width = truth.width, .height = truth.height, .mask = shrunk(truth)};
  worst.predicted = {.width = truth.width, .height = truth.height, .mask = shrunk(found)};
  results.worst_cases.push_back(std::move(worst));
}

}  // namespace keel::tools
