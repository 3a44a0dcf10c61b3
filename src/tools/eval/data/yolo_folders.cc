// YOLO's data sets: a text file for each picture, with a line for each object.
#include <algorithm>
#include <cmath>

#include "src/tools/common/failure.h"
#include "src/tools/common/text.h"
#include "src/tools/eval/data/class_finder.h"
#include "src/tools/eval/data/readers.h"
#include "src/tools/io/files.h"
#include "src/tools/io/size_limit.h"
#include "src/tools/session/label_file.h"
#include "src/tools/session/yolo_description.h"

namespace keel::tools {
namespace {

constexpr size_t kBoxFields = 5;  // With the class.
constexpr SizeLimit kYoloLimit{size_t{16} << 20, "a text file of a YOLO data set"};

std::vector<double> numbers_of_line(std::string line) {
  // Commas set numbers apart unless something else does; then they would be decimal marks.
  std::ranges::replace_if(line, [](char c) { return c == '\t' || c == ';'; }, ' ');
  const bool has_commas = line.find(' ') == line.npos || line.find(", ") != line.npos;
  if (has_commas) std::ranges::replace(line, ',', ' ');
  std::vector<double> numbers;
  for (const std::string_view word : split(line, ' ')) {
    if (word.empty()) continue;
    const std::optional<double> number = parse_number(word);
    if (!number) {
      reject("'{}' is no number{}", shortened(word, 40),
             word.find(',') != word.npos ? "; write decimals with a point" : "");
    }
    numbers.push_back(*number);
  }
  return numbers;
}

void read_keypoints(std::span<const double> numbers, size_t count, Annotation& object) {
  // Ultralytics' estimate of how much of its box a person fills.
  constexpr double kFilledShare = 0.53;
  if (numbers.size() != 2 * count && numbers.size() != 3 * count) {
    reject("it has {} after the box, but the model's {} take {} or {}",
           counted(numbers.size(), "number"), counted(count, "keypoint"), 2 * count, 3 * count);
  }
  const size_t size = numbers.size() / count;
  object.is_ignored = true;
  for (size_t i = 0; i < numbers.size(); i += size) {
    const bool is_marked = size == 3 ? numbers[i + 2] > 0 : numbers[i] > 0 || numbers[i + 1] > 0;
    object.keypoints.push_back({numbers[i], numbers[i + 1], is_marked ? 1.0 : 0.0});
    object.is_ignored = object.is_ignored && !is_marked;
  }
  object.area *= kFilledShare;
}

Annotation read_object(const std::vector<double>& numbers, size_t keypoint_count) {
  const bool is_polygon = keypoint_count == 0 && numbers.size() > kBoxFields;
  if (numbers.size() < kBoxFields || (is_polygon && numbers.size() % 2 == 0)) {
    reject("it has {}, and not a class with x, y, width and height{}",
           counted(numbers.size(), "number"),
           numbers.size() == kBoxFields + 1 ? "; a sixth is the score of a prediction" : "");
  }
  if (numbers[0] < 0 || numbers[0] >= kMostClasses || numbers[0] != std::floor(numbers[0])) {
    reject("{} is no class number", numbers[0]);
  }
  const auto coordinates = std::span(numbers).subspan(1, is_polygon ? numbers.size() - 1 : 4);
  for (const double each : coordinates) {
    constexpr double kOverhang = 0.5;
    if (each >= -kOverhang && each <= 1 + kOverhang) continue;
    reject("{} is no share of the picture; YOLO's labels go from 0 to 1, and are not pixels", each);
  }
  Annotation object{
      .label = static_cast<size_t>(numbers[0]),
      .box = {numbers[1] - numbers[3] / 2, numbers[2] - numbers[4] / 2, numbers[3], numbers[4]}};
  if (is_polygon) {
    std::vector<Keypoint> corners;
    for (size_t i = 0; i < coordinates.size(); i += 2)
      corners.push_back({coordinates[i], coordinates[i + 1]});
    object.box = extent_of(corners);
  }
  if (object.box.width < 0 || object.box.height < 0) reject("its width or height is negative");
  object.area = area_of(object.box);
  if (keypoint_count > 0)
    read_keypoints(std::span(numbers).subspan(kBoxFields), keypoint_count, object);
  return object;
}

// The data set's own names for its class numbers.
struct ClassNames {
  std::string file;
  std::vector<std::string> names;
};

std::optional<ClassNames> read_names(const std::string& path, Observer& observer) {
  const std::string text = read_file_within(path, kYoloLimit);
  std::vector<std::string> names = about(path, [&] {
    return is_yaml_file(path) ? yolo_values(text, "names")
                              : parse_open_labels(lines_of(text), {}, false, observer);
  });
  if (names.empty()) return std::nullopt;
  return ClassNames{path, std::move(names)};
}

std::optional<ClassNames> names_in(const std::string& folder, Observer& observer) {
  for (const std::string& name : list_folder(folder).files) {
    if (name.starts_with('.')) continue;
    if (!is_yaml_file(name) && extension_of(name) != ".names" && name != "classes.txt") continue;
    if (auto found = read_names(join_paths(folder, name), observer)) return found;
  }
  return std::nullopt;
}

// They lie with the labels, or in the folder that holds labels/val or val/labels.
std::optional<ClassNames> find_names(std::string folder, bool is_beside_pictures,
                                     Observer& observer) {
  for (int level = 0; level < (is_beside_pictures ? 1 : 3); ++level) {
    if (auto found = names_in(folder, observer)) return found;
    folder = join_paths(folder, "..");
  }
  return std::nullopt;
}

class YoloFolders {
 public:
  YoloFolders(PairedFolders folders, const DataContext& context, const std::string& names_file)
      : folders_(std::move(folders)), context_(context) {
    if (!context.labels.has_names()) return;
    names_ = !names_file.empty()
                 ? read_names(names_file, context.observer)
                 : find_names(folders_.annotations, folders_.annotations == folders_.pictures,
                              context.observer);
    context.observer.note_once(
        names_ ? fmt::format("the labels' class numbers are named by {}", names_->file)
               : "there is no data.yaml or classes.txt, so the labels' class numbers are taken for "
                 "the model's");
  }

  std::map<size_t, CocoId> categories() const {
    std::map<size_t, CocoId> ids;
    for (size_t i = 0; names_ && i < names_->names.size(); ++i) {
      const auto found = ClassFinder(context_.labels).find_quietly(names_->names[i]);
      if (found) ids.emplace(*found, static_cast<int64_t>(i));
    }
    return ids;
  }

  void operator()(const SampleVisitor& visit) const {
    ClassFinder finder(context_.labels);
    std::string missing;
    bool has_any = false;
    const bool is_whole =
        visit_files(folders_.pictures, "", context_.observer, [&](const std::string& name) {
          if (!has_picture_extension(name)) return true;
          Sample sample{name, join_paths(folders_.pictures, name)};
          sample.annotations = {.is_relative = true};
          const std::string stem = join_paths(folders_.annotations, without_extension(name));
          const std::string file = stem + (path_exists(stem + ".TXT") ? ".TXT" : ".txt");
          if (path_exists(file)) {  // A picture without objects needs none.
            sample.annotations->objects = read_objects(file, finder);
            has_any = true;
          } else if (missing.empty()) {
            missing = file;
          }
          return visit(std::move(sample));
        });
    finder.reject_unknown_names();
    if (is_whole && !has_any && !missing.empty()) {
      reject("no picture of {} has a label file, such as {}", folders_.pictures, missing);
    }
    if (missing.empty()) return;
    context_.observer.note_once(
        fmt::format("pictures without a label file, such as {}, have no objects", missing));
  }

 private:
  std::vector<Annotation> read_objects(const std::string& file, ClassFinder& finder) const {
    const std::string text = read_file_within(file, kYoloLimit);
    auto objects = about(file, [&] { return parse_yolo_labels(text, context_.keypoint_count); });
    for (Annotation& object : objects) {
      const size_t count = names_ ? names_->names.size() : context_.labels.size();
      if (object.label >= count) {
        reject("{}: there is no class {}: those of {} go from 0 to {}", file, object.label,
               names_ ? names_->file : "the model", count - 1);
      }
      if (names_) object.label = finder.find(names_->names[object.label], names_->file).value_or(0);
    }
    return objects;
  }

  PairedFolders folders_;
  DataContext context_;
  std::optional<ClassNames> names_;
};

}  // namespace

std::vector<Annotation> parse_yolo_labels(std::string_view text, size_t keypoint_count) {
  std::vector<Annotation> objects;
  size_t number = 0;
  for (const std::string& line : lines_of(text)) {
    about(fmt::format("line {}", ++number), [&] {
      const std::vector<double> numbers = numbers_of_line(line.substr(0, line.find('#')));
      if (!numbers.empty()) objects.push_back(read_object(numbers, keypoint_count));
    });
  }
  return objects;
}

Dataset open_yolo_folders(const PairedFolders& folders, const DataContext& context,
                          const std::string& names_file) {
  const YoloFolders dataset(folders, context, names_file);
  return {dataset, dataset.categories()};
}

std::string validation_folder(const std::string& path) {
  const std::string text = read_file_within(path, kYoloLimit);
  return about(path, [&] {
    const std::vector<std::string> given = yolo_values(text, "val");
    if (given.size() != 1 || given[0].empty())
      reject("its 'val' is not one folder; give the folder of the pictures, such as images/val");
    std::string name = given[0];
    std::ranges::replace(name, '\\', '/');
    const std::string beside = folder_of(path);
    const std::vector<std::string> root = yolo_values(text, "path");
    const std::string stated = join_paths(beside, root.size() == 1 ? root[0] : "");
    // `path` is often that of another machine, and Roboflow writes "../" for no step up.
    const std::string within = name.starts_with("../") ? name.substr(3) : name;
    for (const std::string& folder :
         {join_paths(stated, name), join_paths(beside, name), join_paths(beside, within)}) {
      if (is_folder(folder)) return folder;
    }
    reject("its 'val', {}, is no folder here; give the folder of the pictures", name);
  });
}

}  // namespace keel::tools
