// Time by type, by module, by name scope, and by kind of step.
#pragma once

#include "src/tools/report/profile/report.h"

namespace keel::tools {

// Fills the report's lists of groups and its trees. A `scope_depth` of zero picks one that gives a
// readable number of scopes.
void add_groups(ProfileReport& report, size_t scope_depth);

}  // namespace keel::tools
