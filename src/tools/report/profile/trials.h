// Measures what other settings would gain.
#pragma once

#include <vector>

#include "src/tools/report/profile/report.h"
#include "src/tools/session/bound_caches.h"
#include "src/tools/session/session.h"

namespace keel::tools {

struct TrialSession {
  Session session;
  BoundCaches caches;
};

// A new session of the same model, with other options and copies of the same inputs.
TrialSession session_like(const Session& session, const SessionOptions& options);

// Tries each setting that promising_settings names, if runs are short enough for that to be cheap.
// The report is the session's, with its groups. A setting with which the model fails is left out.
std::vector<SettingTrial> try_settings(const Session& session, const ProfileReport& report);

}  // namespace keel::tools
