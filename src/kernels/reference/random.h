// Counter-based random numbers, in the same streams as LiteRT's.
#pragma once

#include "src/kernels/registry.h"

namespace keel::core {

void add_random_kernels(KernelRegistry& registry);

}  // namespace keel::core
