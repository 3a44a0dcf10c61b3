#pragma once

#include "src/kernels/gemm/microkernel.h"

namespace keel::core::gemm {

// Adds the tile of AVX-VNNI with SIMDe in place of that one instruction, so that any CPU with AVX2
// can test it.
void add_emulated_avx_vnni(MicrokernelTable& table);

}  // namespace keel::core::gemm
