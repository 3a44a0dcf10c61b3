// Reads the format "keel-profile", which the library writes. docs/limits.md states the limits.
#pragma once

#include <string>
#include <string_view>

#include "src/tools/report/profile/report.h"

namespace keel::tools {

inline constexpr std::string_view kProfileFormat = "keel-profile";
inline constexpr int64_t kProfileVersion = 1;

// What was measured, with no groups, and of the findings only those that cannot be derived again.
// Every field that an output shows is checked.
ProfileReport parse_profile(std::string_view text);

// Rejects a model, and a file past the limit.
std::string read_profile_file(const std::string& path);

// The whole report of a file. A `scope_depth` of zero chooses one.
ProfileReport load_profile_report(const std::string& path, size_t scope_depth);

}  // namespace keel::tools
