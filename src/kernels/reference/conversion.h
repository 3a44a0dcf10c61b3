#pragma once

#include "src/kernels/registry.h"

namespace keel::core {

// CAST, QUANTIZE, DEQUANTIZE and BUCKETIZE.
void add_conversion_kernels(KernelRegistry& registry);

}  // namespace keel::core
