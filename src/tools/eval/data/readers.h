// A reader for each form of data set.
#pragma once

#include "src/tools/eval/data/dataset.h"

namespace keel::tools {

// Gives the path of each file within `folder` and below it, relative to `root`, until `visit` says
// false. Returns false if it did.
bool visit_files(const std::string& root, const std::string& folder, Observer& observer,
                 const std::function<bool(const std::string&)>& visit);
bool has_picture_extension(std::string_view path);

// A folder for each class, or just files.
void visit_class_folders(const std::string& folder, const Labels& labels, Observer& observer,
                         const SampleVisitor& visit);
// Rows of a file and its class, or its tokens' tags. For other tasks a label is left out.
void visit_list(const std::string& path, Task task, const Labels& labels,
                const SampleVisitor& visit);

Dataset open_coco(const DataContext& context);

// Pictures, and files of the same names that annotate them.
struct PairedFolders {
  std::string pictures;
  std::string annotations;
};

// Without a `names_file`, one is looked for near the labels.
Dataset open_yolo_folders(const PairedFolders& folders, const DataContext& context,
                          const std::string& names_file = {});
// The folder that a data.yaml gives as `val`.
std::string validation_folder(const std::string& path);
// The objects of one label file, with the classes' numbers as it has them.
std::vector<Annotation> parse_yolo_labels(std::string_view text, size_t keypoint_count);

}  // namespace keel::tools
