#pragma once

#include "src/kernels/registry.h"

namespace keel::core {

// SOFTMAX and LOG_SOFTMAX.
void add_simd_softmax_kernels(KernelRegistry& registry);

}  // namespace keel::core
