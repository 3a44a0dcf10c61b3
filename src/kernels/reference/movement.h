// Kernels that rearrange, cut, join, pad or repeat tensors.
#pragma once

#include "src/kernels/registry.h"

namespace keel::core {

void add_movement_kernels(KernelRegistry& registry);

}  // namespace keel::core
