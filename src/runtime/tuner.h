#pragma once

#include "keel/keel.h"
#include "src/runtime/runner.h"

namespace keel::core {

// keel_runner_tune. Each candidate is tried on all the shapes that it suits at once, in runs of the
// whole model, so that every kernel meets the data and the caches that it will meet in use.
void tune(const Runner& subject, const keel_tuning_options& options);

}  // namespace keel::core
