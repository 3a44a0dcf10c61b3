#include <algorithm>
#include <memory>
#include <numeric>

#include "src/tools/common/failure.h"
#include "src/tools/common/text.h"
#include "src/tools/eval/data/class_finder.h"
#include "src/tools/eval/data/coco_file.h"
#include "src/tools/eval/data/readers.h"
#include "src/tools/io/files.h"
#include "src/tools/io/size_limit.h"

namespace keel::tools {
namespace {

constexpr SizeLimit kCocoLimit{size_t{2} << 30, "COCO annotations"};

// Labelling tools write the paths of the machine that they ran on, of which the end still holds.
std::optional<std::string> name_within(const std::string& folder, std::string name) {
  if (path_exists(join_paths(folder, name))) return name;
  std::ranges::replace(name, '\\', '/');
  while (!path_exists(join_paths(folder, name))) {
    const size_t slash = name.find('/');
    if (slash == name.npos) return std::nullopt;
    name.erase(0, slash + 1);
  }
  return name;
}

// annotations/instances_val2017.json has its pictures in val2017.
std::string find_pictures(const std::string& path, const CocoFile& file) {
  constexpr size_t kImagesTried = 20;
  const std::string beside = folder_of(path);
  const std::string stem = without_extension(path.substr(beside.empty() ? 0 : beside.size() + 1));
  const std::string split = stem.substr(stem.rfind('_') + 1);
  for (const std::string& parent : {beside, join_paths(beside, "..")}) {
    for (const std::string& name : {split, "images/" + split, std::string(), std::string("images"),
                                    std::string("data"), std::string("JPEGImages")}) {
      const std::string folder = join_paths(parent, name);
      auto image = file.images.begin();
      for (size_t i = 0; i < kImagesTried && image != file.images.end(); ++i, ++image) {
        if (name_within(folder, image->second.file)) return folder;
      }
    }
  }
  reject("its pictures, such as {}, are not beside it; give their folder with --images",
         file.images.begin()->second.file);
}

// For each category its class. One without annotations needs none.
std::vector<std::optional<size_t>> match_categories(const std::vector<CocoCategory>& categories,
                                                    const DataContext& context) {
  std::vector<size_t> by_id(categories.size());
  std::iota(by_id.begin(), by_id.end(), 0);
  std::ranges::sort(by_id, {}, [&](size_t i) { return categories[i].id; });
  std::vector<std::string> names;
  names.reserve(by_id.size());
  for (const size_t i : by_id) names.push_back(categories[i].name);
  ClassFinder finder(context.labels);
  const bool by_order = finder.goes_by_order(names);
  if (by_order && names.size() > 1) {
    context.observer.note_once(
        "there are no labels, so the categories in the order of their ids are taken for the "
        "classes");
  }
  std::vector<std::optional<size_t>> classes(categories.size());
  for (size_t rank = 0; rank < by_id.size(); ++rank) {
    const CocoCategory& category = categories[by_id[rank]];
    const std::string place = fmt::format("category {}", to_text(category.id));
    classes[by_id[rank]] = by_order           ? rank
                           : category.is_used ? finder.find(category.name, place)
                                              : finder.find_quietly(category.name);
  }
  finder.reject_unknown_names();
  return classes;
}

// Turns the annotations' categories into the model's classes.
std::map<size_t, CocoId> assign_classes(CocoFile& file, const DataContext& context) {
  const std::vector<std::optional<size_t>> classes = match_categories(file.categories, context);
  std::map<size_t, CocoId> ids;
  for (const bool is_used : {true, false}) {
    for (size_t i = 0; i < classes.size(); ++i) {
      const CocoCategory& category = file.categories[i];
      if (!classes[i] || category.is_used != is_used) continue;
      const auto [entry, is_new] = ids.emplace(*classes[i], category.id);
      if (is_new || !is_used) continue;
      reject("the categories {} and {} are both the class '{}'", to_text(entry->second),
             to_text(category.id), context.labels.name(*classes[i]));
    }
  }
  for (auto& [id, image] : file.images) {
    for (Annotation& object : image.annotations.objects) object.label = *classes[object.label];
  }
  return ids;
}

Dataset read_dataset(const std::string& text, const DataContext& context) {
  const DataOptions& options = context.options;
  if (!finds_objects(context.task)) {
    reject("COCO annotations are for boxes and keypoints, but the model's task is {}; see --task",
           task_name(context.task));
  }
  const auto file =
      std::make_shared<CocoFile>(parse_coco(text, context.keypoint_count, context.observer));
  if (file->images.empty()) reject("it lists no image");
  Dataset dataset{.categories = assign_classes(*file, context)};
  const std::string folder =
      options.images.empty() ? find_pictures(options.path, *file) : options.images;
  dataset.visit = [file, folder](const SampleVisitor& visit) {
    for (const auto& [id, image] : file->images) {
      const std::string found = name_within(folder, image.file).value_or(image.file);
      if (!visit({.name = image.file,
                  .path = join_paths(folder, found),
                  .annotations = image.annotations})) {
        return;
      }
    }
  };
  return dataset;
}

}  // namespace

Dataset open_coco(const DataContext& context) {
  const std::string text = read_file_within(context.options.path, kCocoLimit);
  return about(context.options.path, [&] { return read_dataset(text, context); });
}

}  // namespace keel::tools
