#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "src/tools/eval/data/sample.h"
#include "src/tools/session/labels.h"

namespace keel::tools {

// Finds the model's classes by the names that a data set gives them, and gathers the names that fit
// none, so that the user can mend them all in one go.
class ClassFinder {
 public:
  explicit ClassFinder(const Labels& labels) : labels_(labels) {}

  // `place` says where the name stands. A name that fits two classes is rejected at once.
  std::optional<size_t> find(const std::string& name, std::string_view place);
  // The same for a token's tag. An underscore, or -100 as Hugging Face has it, is kNoTag.
  int64_t find_tag(const std::string& name, std::string_view place);
  // For a name that may as well fit nothing.
  std::optional<size_t> find_quietly(const std::string& name) const;
  // True if the model has no labels and as many classes, so that only the order can tell.
  bool goes_by_order(const std::vector<std::string>& names) const;

  void reject_unknown_names() const;

 private:
  const Labels& labels_;
  std::set<std::string> unknown_;
  std::vector<std::string> complaints_;
  bool has_more_ = false;
};

}  // namespace keel::tools
