// The dense form of a sparse constant.
#pragma once

#include "src/kernels/registry.h"

namespace keel::core {

void add_sparse_kernels(KernelRegistry& registry);

}  // namespace keel::core
