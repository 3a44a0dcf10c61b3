// StableHLO's gather and scatter, and the windowed reductions.
#pragma once

#include "src/kernels/registry.h"

namespace keel::core {

void add_stablehlo_kernels(KernelRegistry& registry);

}  // namespace keel::core
