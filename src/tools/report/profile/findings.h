#pragma once

#include <optional>

#include "src/tools/report/profile/report.h"

namespace keel::tools {

// Says in plain words what to do, and what it gains. Measured gains come first.
// `one_thread` is the same model on one thread.
void add_findings(ProfileReport& report, const std::optional<ProfileReport>& one_thread);

}  // namespace keel::tools
