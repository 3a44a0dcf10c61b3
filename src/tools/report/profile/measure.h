#pragma once

#include <optional>
#include <string>

#include "src/tools/report/profile/report.h"
#include "src/tools/report/schedule.h"
#include "src/tools/session/bound_caches.h"
#include "src/tools/session/session.h"

namespace keel::tools {

struct ProfileOptions {
  Schedule schedule;
  size_t scope_depth = 0;  // How many parts of a name make its scope. Zero chooses.
  bool is_quick = false;   // Measures neither the roofline nor what other settings are worth.
  std::string settings;    // The caller's words for the session's options, for the report's title.
  std::optional<double> prepare_ms;
};

// Prepares a new session. Returns the milliseconds, for ProfileOptions::prepare_ms.
double time_preparation(Session& session, const BoundCaches& caches);

// Profiles a warm session, and analyses the result.
ProfileReport measure_profile(Session& session, const ProfileOptions& options);

}  // namespace keel::tools
