#pragma once

#include "src/kernels/kernel.h"

namespace keel::core::decoder {

// For the nodes of fused_nodes.h.
Kernel attention(const KernelRequest& node);
Kernel kept_keys(const KernelRequest& node);

}  // namespace keel::core::decoder
