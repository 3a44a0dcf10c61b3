#include "src/kernels/simd/f32/kernels.h"

#include "src/kernels/simd/f32/matmul.h"

namespace keel::core {

void add_f32_kernels(KernelRegistry& registry) {
  registry.add_tuned({Op::FULLY_CONNECTED, Op::BATCH_MATMUL}, f32::matmul, "f32-matmul");
}

}  // namespace keel::core
