// The tuning records of a cache folder: the best parameters by CPU, thread count and shape.
#pragma once

#include <cstddef>
#include <string>

#include "src/tuning/parameter_table.h"

namespace keel::core {

// It leaves out whatever it cannot read or understand: the defaults are always correct.
ParametersByShape read_winners(const std::string& folder, size_t threads);

// Replaces those of this thread count, atomically. The caller holds the folder's TrialLog.
void write_winners(const std::string& folder, size_t threads, const ParametersByShape& winners);

}  // namespace keel::core
