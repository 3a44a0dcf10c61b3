// LSH_PROJECTION and SKIP_GRAM.
#pragma once

#include "src/kernels/registry.h"

namespace keel::core {

void add_features_kernels(KernelRegistry& registry);

}  // namespace keel::core
