#pragma once

#include "src/fallback/tensors.h"
#include "src/runtime/runner.h"

namespace keel::core {

// Throws a Rejection unless `outputs` agree with those of the CPU's latest run.
// docs/gpu-fallback.md states the rule.
void require_agreement(const Runner& cpu, const Tensors& outputs, double tolerance);

}  // namespace keel::core
