// Gathers, scatters, ONE_HOT and the segment operators.
#pragma once

#include "src/kernels/registry.h"

namespace keel::core {

void add_indexing_kernels(KernelRegistry& registry);

}  // namespace keel::core
