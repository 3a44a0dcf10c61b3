#include "src/tools/eval/data/class_finder.h"

#include <algorithm>

#include "src/tools/common/failure.h"
#include "src/tools/common/text.h"

namespace keel::tools {

std::optional<size_t> ClassFinder::find(const std::string& name, std::string_view place) {
  constexpr size_t kMostListed = 2000;
  if (const auto found = about(place, [&] { return labels_.find(name); })) return found;
  if (!labels_.has_names()) {
    reject("{}: '{}' is no class number, and there are no labels; give --labels", place,
           printable(name));
  }
  if (unknown_.contains(name)) return std::nullopt;
  has_more_ = unknown_.size() == kMostListed;
  if (has_more_) return std::nullopt;
  unknown_.insert(name);
  const std::vector<std::string> near = labels_.near_matches(name);
  complaints_.push_back(printable(
      fmt::format("{}: '{}' is not among the labels{}", place, name,
                  near.empty() ? "" : fmt::format("; did you mean '{}'?", join(near, "' or '")))));
  return std::nullopt;
}

int64_t ClassFinder::find_tag(const std::string& name, std::string_view place) {
  const bool is_left_out = name.empty() || name == "_" || name == "-100";
  const std::optional<size_t> tag = is_left_out ? std::nullopt : find(name, place);
  return tag ? static_cast<int64_t>(*tag) : kNoTag;
}

std::optional<size_t> ClassFinder::find_quietly(const std::string& name) const {
  try {
    return labels_.find(name);
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool ClassFinder::goes_by_order(const std::vector<std::string>& names) const {
  const auto is_number = [](const std::string& name) { return parse_integer(name).has_value(); };
  return !labels_.has_names() && names.size() == labels_.size() &&
         !std::ranges::all_of(names, is_number);
}

void ClassFinder::reject_unknown_names() const {
  if (complaints_.empty()) return;
  reject("{}{} of the data {} no class of the model, whose labels begin '{}'{}:\n  {}",
         has_more_ ? "more than " : "", counted(complaints_.size(), "name"),
         complaints_.size() == 1 ? "fits" : "fit", printable(labels_.name(0)),
         labels_.size() > 1 ? fmt::format(", '{}'", printable(labels_.name(1))) : "",
         join(complaints_, "\n  "));
}

}  // namespace keel::tools
