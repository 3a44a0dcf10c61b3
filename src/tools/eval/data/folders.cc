#include <algorithm>

#include "src/tools/common/text.h"
#include "src/tools/eval/data/class_finder.h"
#include "src/tools/eval/data/readers.h"
#include "src/tools/io/files.h"
#include "src/tools/session/input_loader.h"

namespace keel::tools {
namespace {

std::vector<size_t> classes_of(const std::string& root, const std::vector<std::string>& folders,
                               const Labels& labels, Observer& observer) {
  ClassFinder finder(labels);
  const bool by_order = finder.goes_by_order(folders);
  if (by_order) {
    observer.note_once(
        "there are no labels, so the folders in alphabetical order are taken for the classes");
  }
  std::vector<size_t> classes;
  classes.reserve(folders.size());
  for (const std::string& folder : folders) {
    classes.push_back(by_order ? classes.size() : finder.find(folder, root).value_or(0));
  }
  finder.reject_unknown_names();
  return classes;
}

}  // namespace

bool visit_files(const std::string& root, const std::string& folder, Observer& observer,
                 const std::function<bool(const std::string&)>& visit) {
  const std::string prefix = folder.empty() ? "" : folder + "/";
  const FolderListing listing = list_without_litter(join_paths(root, folder));
  for (const std::string& file : listing.files) {
    if (!visit(prefix + file)) return false;
  }
  return std::ranges::all_of(listing.folders, [&](const std::string& inner) {
    const std::string relative = prefix + inner;
    // A link further down could lead back up.
    if (folder.empty() || !is_link(join_paths(root, relative))) {
      return visit_files(root, relative, observer, visit);
    }
    observer.note_once(fmt::format("{} is a link within a folder, and is not followed", relative));
    return true;
  });
}

bool has_picture_extension(std::string_view path) {
  // With those that Keel cannot read, so that they are reported and not overlooked.
  constexpr std::string_view kOthers[] = {".webp", ".tif", ".tiff", ".gif", ".heic"};
  return has_input_extension(path) || std::ranges::count(kOthers, extension_of(path)) > 0;
}

void visit_class_folders(const std::string& folder, const Labels& labels, Observer& observer,
                         const SampleVisitor& visit) {
  const FolderListing top = list_without_litter(folder);
  const std::vector<size_t> classes = classes_of(folder, top.folders, labels, observer);
  for (size_t i = 0; i < classes.size(); ++i) {
    const auto visit_file = [&](const std::string& name) {
      return visit({name, join_paths(folder, name), classes[i]});
    };
    if (!visit_files(folder, top.folders[i], observer, visit_file)) return;
  }
  for (const std::string& file : top.files) {
    if (!has_input_extension(file)) continue;
    if (!top.folders.empty()) {
      return observer.note_once(
          fmt::format("files outside the class folders, such as {}, are left out", file));
    }
    if (!visit({file, join_paths(folder, file)})) return;
  }
}

}  // namespace keel::tools
