#pragma once

#include "src/kernels/registry.h"

namespace keel::core {

// SOFTMAX, LOG_SOFTMAX, L2_NORMALIZATION and LOCAL_RESPONSE_NORMALIZATION.
void add_normalization_kernels(KernelRegistry& registry);

}  // namespace keel::core
