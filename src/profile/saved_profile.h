// The format "keel-profile", which docs/profiling.md describes. This writes all that is measured;
// the program's reports add what they derive from it.
#pragma once

#include <string>

#include "src/profile/recording.h"
#include "subgraph_builder/model/program.h"

namespace keel::core {

struct ProfileLabels {
  const char* keel_version;
  std::string model;
  std::string device;
  std::string settings;
};

// The recording must have a run.
std::string write_saved_profile(const Recording& recording, const ProfileLabels& labels,
                                const ModelDescription& description, const Program& program);

}  // namespace keel::core
