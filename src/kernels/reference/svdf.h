#pragma once

#include "src/kernels/registry.h"

namespace keel::core {

void add_svdf_kernels(KernelRegistry& registry);

}  // namespace keel::core
