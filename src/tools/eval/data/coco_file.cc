#include "src/tools/eval/data/coco_file.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "src/tools/common/failure.h"
#include "src/tools/common/text.h"
#include "src/tools/io/formats/csv.h"

namespace keel::tools {
namespace {

constexpr double kLargestNumber = 0x1p53;
constexpr size_t kLongestFileName = 4096;  // Each of its ends is tried as a path.

// Converters write numbers as text too.
double number_of(JsonView value) {
  if (value.is_boolean()) return value.boolean() ? 1 : 0;
  const auto number = value.is_text() ? parse_number(trimmed(value.text())) : value.number();
  if (!number) reject("'{}' is no number", shortened(printable(value.text()), 40));
  if (!(std::abs(*number) <= kLargestNumber)) reject("a number is null or too large");
  return *number;
}

double number_or(JsonView object, std::string_view key, double fallback) {
  return object.has(key) ? about(key, [&] { return number_of(object[key]); }) : fallback;
}

std::vector<double> numbers_of(JsonView object, std::string_view key) {
  const JsonView list = object[key];
  return about(key, [&] {
    std::vector<double> numbers;
    for (const JsonView each : list.items()) numbers.push_back(number_of(each));
    return numbers;
  });
}

// 7, 7.0 and "7" are the same.
CocoId id_of(JsonView object, std::string_view key) {
  const JsonView value = object[key];
  if (value.is_text()) {
    const std::string text = value.text();
    const std::optional<int64_t> number = parse_integer(text);
    return number && std::to_string(*number) == text ? CocoId(*number) : CocoId(text);
  }
  return about(key, [&] { return value.integer(); });
}

int size_of(JsonView image, std::string_view key) {
  const double size = number_or(image, key, 0);
  if (size < 0 || size > INT32_MAX) reject("a {} of {} cannot be", key, size);
  return static_cast<int>(std::lround(size));
}

void read_keypoints(JsonView item, size_t count, Annotation& annotation) {
  if (!item.has("keypoints")) {
    reject("it has no keypoints; for COCO, they are in person_keypoints_*.json");
  }
  const std::vector<double> numbers = numbers_of(item, "keypoints");
  if (numbers.size() != 3 * count) {
    reject("it has {} numbers for keypoints, but the model's {} take {}", numbers.size(),
           counted(count, "keypoint"), 3 * count);
  }
  double marked = 0;
  for (size_t i = 0; i < numbers.size(); i += 3) {
    annotation.keypoints.push_back({numbers[i], numbers[i + 1], numbers[i + 2] > 0 ? 1.0 : 0.0});
    marked += annotation.keypoints.back().score;
  }
  if (number_or(item, "num_keypoints", marked) == 0) annotation.is_ignored = true;
}

Annotation read_annotation(JsonView item, size_t keypoint_count) {
  const std::vector<double> box = numbers_of(item, "bbox");
  if (box.size() != 4) {
    reject("its bbox has {}, and not left, top, width and height", counted(box.size(), "number"));
  }
  if (box[2] < 0 || box[3] < 0) reject("its bbox has a negative width or height");
  const bool is_crowd = number_or(item, "iscrowd", 0) != 0;
  Annotation annotation{.box = {box[0], box[1], box[2], box[3]},
                        .area = number_or(item, "area", box[2] * box[3]),
                        .is_crowd = is_crowd,
                        .is_ignored = is_crowd};
  if (keypoint_count > 0) read_keypoints(item, keypoint_count, annotation);
  return annotation;
}

// The three lists may come in any order.
class CocoReader {
 public:
  explicit CocoReader(size_t keypoint_count) : keypoint_count_(keypoint_count) {}

  void read(const std::string& list, JsonView item) {
    if (list != "images" && list != "categories" && list != "annotations") return;
    about(fmt::format("{}[{}]", list, counts_[list]++), [&] {
      if (list == "images") read_image(item);
      if (list == "categories") read_category(item);
      if (list != "annotations") return;
      Annotation annotation = read_annotation(item, keypoint_count_);
      annotation.label = category_position(id_of(item, "category_id"));
      file_.categories[annotation.label].is_used = true;
      file_.images[id_of(item, "image_id")].annotations.objects.push_back(std::move(annotation));
    });
  }

  CocoFile finish(Observer& observer) && {
    for (const CocoCategory& category : file_.categories) {
      if (!category.name.empty()) continue;
      reject("annotations have the category_id {}, which is not among the categories",
             to_text(category.id));
    }
    const auto is_unlisted = [](const auto& entry) { return entry.second.file.empty(); };
    const auto unlisted = std::ranges::find_if(file_.images, is_unlisted);
    if (unlisted == file_.images.end()) return std::move(file_);
    const std::string example = to_text(unlisted->first);
    std::erase_if(file_.images, is_unlisted);
    const auto has_objects = [](const auto& entry) {
      return !entry.second.annotations.objects.empty();
    };
    if (std::ranges::none_of(file_.images, has_objects)) {
      reject("no image_id of an annotation, such as {}, is the id of an image", example);
    }
    observer.note_once(fmt::format(
        "annotations of images that are not listed, such as image_id {}, are left out", example));
    return std::move(file_);
  }

 private:
  size_t category_position(const CocoId& id) {
    const auto [entry, is_new] = positions_.try_emplace(id, positions_.size());
    if (is_new) file_.categories.push_back({id});
    return entry->second;
  }

  void read_image(JsonView item) {
    const CocoId id = id_of(item, "id");
    CocoImage& image = file_.images[id];
    if (!image.file.empty()) reject("a second image has the id {}", to_text(id));
    // LVIS names its files only by their address.
    image.file =
        item[!item.has("file_name") && item.has("coco_url") ? "coco_url" : "file_name"].text();
    if (image.file.empty()) reject("its file_name is empty");
    if (image.file.size() > kLongestFileName)
      reject("its file_name is past the limit of {} bytes", kLongestFileName);
    expect_utf8(image.file);
    image.annotations.width = size_of(item, "width");
    image.annotations.height = size_of(item, "height");
    image.annotations.id = id;
  }

  void read_category(JsonView item) {
    CocoCategory& category = file_.categories[category_position(id_of(item, "id"))];
    if (!category.name.empty()) reject("a second category has the id {}", to_text(category.id));
    if (!item.has("name")) reject("it has no name");
    category.name = trimmed(to_text(id_of(item, "name")));
    if (category.name.empty()) reject("its name is empty");
  }

  size_t keypoint_count_;
  CocoFile file_;
  std::map<CocoId, size_t> positions_;
  std::map<std::string, size_t> counts_;
};

// Other conventions for a box would give a low score without an error.
void check_box_convention(const CocoFile& file, Observer& observer) {
  size_t count = 0;
  size_t within_a_pixel = 0;
  size_t sticking_out = 0;
  for (const auto& [id, image] : file.images) {
    const PictureAnnotations& picture = image.annotations;
    if (picture.width <= 2 || picture.height <= 2) continue;
    for (const Annotation& object : picture.objects) {
      const Box& box = object.box;
      ++count;
      within_a_pixel += std::max({box.x, box.y, box.width, box.height}) <= 1 ? 1 : 0;
      sticking_out +=
          box.x + box.width > 1.1 * picture.width || box.y + box.height > 1.1 * picture.height ? 1
                                                                                               : 0;
    }
  }
  if (count > 0 && within_a_pixel == count) {
    reject("no number of a bbox is above 1, so they are shares of the picture; COCO's are pixels");
  }
  if (10 * sticking_out > count) {
    observer.note_once(fmt::format(
        "{} of {} boxes reach far beyond their picture; a bbox is left, top, width and height, and "
        "not two corners",
        sticking_out, count));
  }
}

}  // namespace

CocoFile parse_coco(std::string_view text, size_t keypoint_count, Observer& observer) {
  text = trimmed(without_bom(text));
  if (text.starts_with('[')) {
    reject(
        "it is a list, as COCO's results are; annotations are an object with 'images', "
        "'annotations' and 'categories'");
  }
  CocoReader reader(keypoint_count);
  const std::vector<std::string> keys = visit_json_lists(
      text, [&](const std::string& list, JsonView item) { reader.read(list, item); });
  if (std::ranges::count(keys, "images") == 0) {
    reject("it has no 'images', and so is not in COCO's format");
  }
  CocoFile file = std::move(reader).finish(observer);
  check_box_convention(file, observer);
  return file;
}

std::string to_text(const CocoId& id) {
  return std::visit([](const auto& value) { return fmt::format("{}", value); }, id);
}

Json to_json(const CocoId& id) {
  return std::visit([](const auto& value) { return Json(value); }, id);
}

}  // namespace keel::tools
