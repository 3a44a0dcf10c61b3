// SHAPE, RANK, RANGE and BROADCAST_ARGS.
#pragma once

#include "src/kernels/registry.h"

namespace keel::core {

void add_shaping_kernels(KernelRegistry& registry);

}  // namespace keel::core
