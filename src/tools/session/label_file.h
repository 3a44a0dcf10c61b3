// Label files: a name on each line, with or without its number in front.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "src/tools/common/observer.h"

namespace keel::tools {

// Of a model that does not tell how many it has, and of a mask.
inline constexpr size_t kMostClasses = 65535;

// Trimmed, whatever ends them. A Markdown fence around them all becomes blank lines.
std::vector<std::string> lines_of(std::string_view text);

// One name for each class. `offset` is the class of the first name; without it, a count that does
// not fit is rejected, unless a title explains it.
std::vector<std::string> parse_labels(const std::vector<std::string>& lines, size_t classes,
                                      std::optional<int64_t> offset, Observer& observer);

// The same for a model that does not tell how many classes it has, so that the file decides.
// Detectors leave the background out: with `skips_background`, a first label that stands for it, or
// for a title, is no class.
std::vector<std::string> parse_open_labels(const std::vector<std::string>& lines,
                                           std::optional<int64_t> offset, bool skips_background,
                                           Observer& observer);

}  // namespace keel::tools
