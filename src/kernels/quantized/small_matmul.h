#pragma once

#include "src/kernels/kernel.h"

namespace keel::core::quantized {

// A BATCH_MATMUL of two int16 tensors, if their matrices are too small to repay packing.
Kernel small_int16_matmul(const KernelRequest& node);

}  // namespace keel::core::quantized
