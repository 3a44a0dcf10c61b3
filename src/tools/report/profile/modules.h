#pragma once

#include "src/tools/report/profile/report.h"

namespace keel::tools {

// Gives each operator its module and its display name, and fills both of the report's trees.
void add_modules(ProfileReport& report);

}  // namespace keel::tools
