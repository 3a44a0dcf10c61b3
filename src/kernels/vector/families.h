// Kernels in Highway, for operators that are neither GEMMs nor copies.
#pragma once

#include "src/kernels/registry.h"

namespace keel::core {

void add_vector_kernels(KernelRegistry& registry);

// Its parts, one for each file.
void add_simd_accumulation_kernels(KernelRegistry& registry);
void add_simd_conversion_kernels(KernelRegistry& registry);
void add_simd_detection_kernels(KernelRegistry& registry);
void add_simd_elementwise_kernels(KernelRegistry& registry);
void add_simd_fourier_kernels(KernelRegistry& registry);
void add_simd_gather_kernels(KernelRegistry& registry);
void add_simd_indexed_pooling_kernels(KernelRegistry& registry);
void add_simd_local_response_kernels(KernelRegistry& registry);
void add_simd_mixture_of_experts_kernels(KernelRegistry& registry);
void add_simd_nearest_resize_kernels(KernelRegistry& registry);
void add_simd_normalization_kernels(KernelRegistry& registry);
void add_simd_reduction_kernels(KernelRegistry& registry);
void add_simd_suppression_kernels(KernelRegistry& registry);
void add_simd_top_k_kernels(KernelRegistry& registry);

}  // namespace keel::core
