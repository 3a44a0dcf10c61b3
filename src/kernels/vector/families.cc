#include "src/kernels/vector/families.h"

namespace keel::core {

void add_vector_kernels(KernelRegistry& registry) {
  add_simd_accumulation_kernels(registry);
  add_simd_conversion_kernels(registry);
  add_simd_detection_kernels(registry);
  add_simd_elementwise_kernels(registry);
  add_simd_fourier_kernels(registry);
  add_simd_gather_kernels(registry);
  add_simd_indexed_pooling_kernels(registry);
  add_simd_local_response_kernels(registry);
  add_simd_mixture_of_experts_kernels(registry);
  add_simd_nearest_resize_kernels(registry);
  add_simd_normalization_kernels(registry);
  add_simd_reduction_kernels(registry);
  add_simd_suppression_kernels(registry);
  add_simd_top_k_kernels(registry);
}

}  // namespace keel::core
