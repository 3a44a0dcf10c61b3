// Tuned kernels for quantized models.
#pragma once

#include "src/kernels/registry.h"

namespace keel::core {

void add_quantized_kernels(KernelRegistry& registry);

}  // namespace keel::core
