#pragma once

#include "src/kernels/registry.h"

namespace keel::core {

void add_convolution_kernels(KernelRegistry& registry);

}  // namespace keel::core
