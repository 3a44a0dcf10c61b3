#pragma once

#include "keel/keel.h"
#include "src/runtime/runner.h"

namespace keel::core {

// keel_runner_tune_precision. docs/internals/optimizations.md describes the search.
keel_precision_tuning_result tune_precision(const Runner& subject,
                                            const keel_precision_tuning_options& options);

}  // namespace keel::core
