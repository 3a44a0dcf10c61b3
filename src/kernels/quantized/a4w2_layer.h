#pragma once

#include "src/kernels/kernel.h"

namespace keel::core::quantized {

// A fully connected layer with 2-bit weights, and a quantization spec that rounds each block of a
// row to 4 bits.
Kernel a4w2_fully_connected(const KernelRequest& node);

}  // namespace keel::core::quantized
