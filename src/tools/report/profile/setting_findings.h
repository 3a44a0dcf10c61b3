// Advice on how the model is run or was exported. findings.h has that on single steps.
#pragma once

#include <string_view>
#include <vector>

#include "src/tools/report/profile/report.h"

namespace keel::tools {

inline constexpr std::string_view kPrecisionFlag = "--precision";
inline constexpr std::string_view kSkipPaddingFlag = "--skip-padding";
inline constexpr std::string_view kThreadsFlag = "--threads";
inline constexpr std::string_view kKernelsFlag = "--kernels";

// Those that might make the model faster on its device. They have not been measured.
std::vector<SettingTrial> promising_settings(const ProfileReport& report);

// A setting that the report has a trial of gets that gain, and any other the most that is possible.
std::vector<Finding> find_better_settings(const ProfileReport& report);

}  // namespace keel::tools
