#pragma once

#include "src/kernels/registry.h"

namespace keel::core {

// SUM, MEAN, the REDUCE_ operators, ARG_MAX, ARG_MIN and CUMSUM.
void add_reduction_kernels(KernelRegistry& registry);

}  // namespace keel::core
