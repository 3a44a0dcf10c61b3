// Matrices of weights that GEMMs keep at four or two bits: GemmType::kDynamicLowBit.
#pragma once

#include <optional>

#include "src/kernels/gemm/gemm.h"

namespace keel::core::quantized {

// Nothing unless `weights` is a constant N x K matrix that a microkernel takes at its width. Each
// weight stands for `offset` more than its quantization says.
std::optional<gemm::RhsFormat> low_bit_format(const Value& weights, float offset = 0,
                                              bool has_lhs_blocks = false);

// Packs them with their scales, or finds them in the weight cache.
Weights pack_low_bit_weights(const KernelRequest& request, const gemm::Config& config,
                             const Value& weights, float offset = 0);

// Stored profiles have these names, whichever microkernel runs.
const char* low_bit_kernel_name(const gemm::RhsFormat& format, int64_t rows);

}  // namespace keel::core::quantized
