#include "src/tools/eval/data/dataset.h"

#include <algorithm>
#include <span>

#include "src/tools/common/failure.h"
#include "src/tools/common/text.h"
#include "src/tools/eval/data/readers.h"
#include "src/tools/io/files.h"
#include "src/tools/session/input_loader.h"
#include "src/tools/session/yolo_description.h"

namespace keel::tools {
namespace {

using FolderNames = std::span<const char* const>;

constexpr const char* kPictureFolders[] = {"images", "JPEGImages"};
constexpr const char* kLabelFolders[] = {"labels"};
constexpr const char* kMaskFolders[] = {"masks", "SegmentationClass", "annotations", "labels"};

std::optional<std::string> folder_within(const std::string& folder, FolderNames names) {
  for (const char* name : names) {
    if (is_folder(join_paths(folder, name))) return join_paths(folder, name);
  }
  return std::nullopt;
}

// data/labels/val for data/images/val.
std::optional<std::string> counterpart(const std::string& folder, FolderNames from,
                                       FolderNames to) {
  std::string path = "/" + folder + "/";
  std::ranges::replace(path, '\\', '/');
  for (const std::string_view name : from) {
    const size_t at = path.rfind(fmt::format("/{}/", name));
    for (size_t i = 0; at != path.npos && i < to.size(); ++i) {
      const std::string other = std::string(folder).replace(at, name.size(), to[i]);
      if (is_folder(other)) return other;
    }
  }
  return std::nullopt;
}

// Where the user has named both, or their parent.
std::optional<PairedFolders> evident_pair(const DataOptions& options,
                                          FolderNames annotation_names) {
  if (!options.images.empty()) return {{options.images, options.path}};
  const auto pictures = folder_within(options.path, kPictureFolders);
  const auto annotations = folder_within(options.path, annotation_names);
  if (pictures && annotations) return {{*pictures, *annotations}};
  return std::nullopt;
}

std::optional<PairedFolders> find_pair(const DataOptions& options, FolderNames annotation_names) {
  const std::string& folder = options.path;
  if (const auto pair = evident_pair(options, annotation_names)) return pair;
  if (const auto other = counterpart(folder, kPictureFolders, annotation_names))
    return {{folder, *other}};
  if (const auto other = counterpart(folder, annotation_names, kPictureFolders))
    return {{*other, folder}};
  return std::nullopt;
}

bool has_text_file(const std::string& folder, Observer& observer) {
  return !visit_files(folder, "", observer,
                      [](const std::string& name) { return extension_of(name) != ".txt"; });
}

// As labelImg and Darknet keep them.
bool has_labels_beside_pictures(const std::string& folder, Observer& observer) {
  return !visit_files(folder, "", observer, [&](const std::string& name) {
    return !has_picture_extension(name) ||
           !path_exists(join_paths(folder, without_extension(name) + ".txt"));
  });
}

std::optional<std::string> mask_of(const std::string& name, const std::string& folder) {
  const std::string stem = join_paths(folder, without_extension(name));
  // A JPEG is found only to be refused with its reason.
  for (const char* ending : {".png", ".PNG", "_mask.png", ".npy", ".bmp", ".jpg"}) {
    if (path_exists(stem + ending)) return stem + ending;
  }
  return std::nullopt;
}

void visit_masks(const PairedFolders& folders, Observer& observer, const SampleVisitor& visit) {
  std::optional<std::string> unpaired;
  bool has_any = false;
  visit_files(folders.pictures, "", observer, [&](const std::string& name) {
    if (!has_picture_extension(name)) return true;
    const std::optional<std::string> mask = mask_of(name, folders.annotations);
    if (!mask && !unpaired) unpaired = name;
    has_any = has_any || mask;
    return !mask ||
           visit({.name = name, .path = join_paths(folders.pictures, name), .mask = *mask});
  });
  if (!unpaired) return;
  if (!has_any) {
    reject("no picture of {} has a mask in {}, such as {}.png", folders.pictures,
           folders.annotations, without_extension(*unpaired));
  }
  observer.note_once(fmt::format("pictures without a mask, such as {}, are left out", *unpaired));
}

// Otherwise the user would learn only that there is nothing to score against.
void note_unread_annotations(const std::string& folder, Observer& observer) {
  visit_files(folder, "", observer, [&](const std::string& name) {
    const bool is_xml = extension_of(name) == ".xml";
    if (!is_xml && extension_of(name) != ".json" && !is_yaml_file(name)) return true;
    observer.note_once(fmt::format(
        "{} is not read; {}", join_paths(folder, name),
        is_xml ? "convert Pascal VOC's annotations to COCO's or YOLO's"
               : "to score against COCO annotations or a data.yaml, give that file as the data"));
    return false;
  });
}

Dataset open_yolo_description(const DataContext& context) {
  const DataOptions& options = context.options;
  if (!finds_objects(context.task)) {
    reject("{} is for boxes and keypoints, but the model's task is {}; see --task", options.path,
           task_name(context.task));
  }
  const std::string pictures =
      options.images.empty() ? validation_folder(options.path) : options.images;
  context.observer.note_once(fmt::format("the pictures are those of {}", pictures));
  const auto pair = find_pair({pictures}, kLabelFolders);
  return open_yolo_folders(pair.value_or(PairedFolders{pictures, pictures}), context, options.path);
}

Dataset open_folder(const DataContext& context) {
  const DataOptions& options = context.options;
  Observer& observer = context.observer;
  const bool needs_masks = context.task == Task::kSegmentation;
  std::optional<PairedFolders> pair;
  if (needs_masks) pair = find_pair(options, kMaskFolders);
  if (finds_objects(context.task)) {
    pair = find_pair(options, kLabelFolders);
    if (!pair && has_labels_beside_pictures(options.path, observer))
      pair = {options.path, options.path};
    if (!pair) note_unread_annotations(options.path, observer);
  }
  if (pair && is_folder(join_paths(pair->pictures, "train"))) {
    observer.note_once(fmt::format("all of {} is used, and so 'train' too", pair->pictures));
  }
  if (pair && !needs_masks) return open_yolo_folders(*pair, context);
  if (!pair && !options.images.empty()) {
    reject("--images is for boxes, keypoints and masks, but the task is {}; see --task",
           task_name(context.task));
  }
  return {[context, pair](const SampleVisitor& visit) {
    const std::string& folder = context.options.path;
    if (pair) return visit_masks(*pair, context.observer, visit);
    if (context.task == Task::kClassification) {
      return visit_class_folders(folder, context.labels, context.observer, visit);
    }
    visit_files(folder, "", context.observer, [&](const std::string& name) {
      return !has_input_extension(name) || visit({name, join_paths(folder, name)});
    });
  }};
}

}  // namespace

bool is_coco_file(const std::string& path) {
  return extension_of(path) == ".json" && !is_folder(path);
}

std::optional<Task> task_of_data(const DataOptions& options) {
  if (is_coco_file(options.path) || is_yaml_file(options.path)) return Task::kDetection;
  const auto pair = is_folder(options.path) ? evident_pair(options, kMaskFolders) : std::nullopt;
  if (!pair) return std::nullopt;
  Observer silent;
  return has_text_file(pair->annotations, silent) ? Task::kDetection : Task::kSegmentation;
}

Dataset open_dataset(const DataContext& context) {
  const std::string& path = context.options.path;
  const std::string& images = context.options.images;
  if (!images.empty() && !is_folder(images)) reject("--images: {} is no folder", images);
  if (is_folder(path)) return open_folder(context);
  if (is_coco_file(path)) return open_coco(context);
  if (is_yaml_file(path)) return open_yolo_description(context);
  if (!images.empty()) reject("--images is for COCO annotations, label folders and masks");
  return {[context](const SampleVisitor& visit) {
    visit_list(context.options.path, context.task, context.labels, visit);
  }};
}

}  // namespace keel::tools
