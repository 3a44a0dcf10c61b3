#pragma once

#include "src/kernels/kernel.h"

namespace keel::core::quantized {

// BATCH_MATMUL by a B of 8 bits: from 8 bits to 8 bits, from int16 to int16, and with a constant B
// from float32 to float32 by way of dynamic quantization.
Kernel batch_matmul(const KernelRequest& node);

}  // namespace keel::core::quantized
