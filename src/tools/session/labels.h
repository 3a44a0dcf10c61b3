// The names of a model's classes.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "src/tools/session/session.h"

namespace keel::tools {

struct LabelOptions {
  std::optional<std::string> file;
  std::string content;                // Of that file, which may be a pipe that gives it only once.
  std::optional<int64_t> offset;      // The class of the file's first name.
  std::optional<std::string> scores;  // The name or the index of the output that holds them.
};

class Labels {
 public:
  // One name for each class; an empty one where it has none.
  explicit Labels(std::vector<std::string> names);

  size_t size() const { return names_.size(); }
  bool has_names() const { return !exact_.empty(); }
  // The class's number if it has no name.
  std::string name(size_t index) const;
  // The class that a folder or a list means by `text`: a name, a number, or else one of a name's
  // synonyms, whatever its case. Rejects text that fits several classes.
  std::optional<size_t> find(std::string_view text) const;
  // The few names that `text` most likely misspells, or is part of.
  std::vector<std::string> near_matches(std::string_view text) const;

 private:
  using Index = std::map<std::string, std::vector<size_t>, std::less<>>;

  std::optional<size_t> look_up(const Index& index, std::string_view key,
                                std::string_view text) const;

  std::vector<std::string> names_;
  Index exact_;
  Index loose_;
};

// The output that holds the scores: that of the options, the first that has labels, or else the
// first.
size_t scores_output(const Session& session, const LabelOptions& options);

// From the options' file, or else from the model's bundle, or else without names.
Labels load_labels(const Session& session, const LabelOptions& options, size_t output,
                   size_t classes);

// The same where the outputs hold the classes' numbers, and so do not tell how many there are.
// Without names, there are kMostClasses.
Labels load_open_labels(const Session& session, const LabelOptions& options, bool skips_background,
                        Observer& observer);

// What Ultralytics' exporter has bundled with the model; empty for any other.
std::string bundled_yolo_description(const Session& session);

// The lines of a file in the model's bundle; none if it is missing.
std::vector<std::string> bundled_labels(const Session& session, const std::string& file);

// Positions of the highest scores. Of equal ones the first wins, and NaN comes last.
std::vector<size_t> top_classes(std::span<const double> scores, size_t count);

}  // namespace keel::tools
