#include "src/kernels/quantized/small_matmul.h"

#include <algorithm>
#include <array>

#include "src/kernels/common/matmul_batches.h"
#include "src/kernels/common/steps.h"
#include "src/kernels/common/vector_values.h"
#include "subgraph_builder/ops/matmul.h"

namespace keel::core::quantized {
namespace {

// For one matrix. With more, the widened GEMM is faster.
constexpr int64_t kMostProducts = 256;

bool is_symmetric_int16(const Value& value) {
  return value.type == DType::kInt16 && value.is_per_tensor() && value.zero_point() == 0;
}

class SmallMatMul {
 public:
  explicit SmallMatMul(const NodeView& node)
      : batches_(MatMulBatches::of(node)),
        has_transposed_b_(node.attributes<BatchMatMulAttributes>().transpose_b),
        multiplier_(double{node.input(0).scale()} * node.input(1).scale() / node.output().scale()),
        writer_(in_steps(node.output())) {}

  int64_t products() const { return batches_.m * batches_.k * batches_.n; }

  void operator()(const KernelCall& call) const {
    const int64_t outputs = batches_.m * batches_.n;
    call.threads.parallel_for(
        batches_.count, 8 * products(), [&](int64_t next, int64_t end, size_t) {
          std::array<float, kMostProducts + kTailPadding> steps;
          while (next < end) {
            const int64_t count = std::min(kMostProducts / outputs, end - next);
            for (int64_t i = 0; i < count; ++i) multiply(call, next + i, &steps[i * outputs]);
            writer_.write(steps.data(), next * outputs, count * outputs, call.output());
            next += count;
          }
        });
  }

 private:
  void multiply(const KernelCall& call, int64_t batch, float* steps) const {
    const int64_t m = batches_.m;
    const int64_t k = batches_.k;
    const int64_t n = batches_.n;
    const MatMulBatches::Operands matrices = batches_.operands(batch);
    const int16_t* a = call.input<int16_t>(0) + matrices.a * m * k;
    const int16_t* b = call.input<int16_t>(1) + matrices.b * k * n;
    const int64_t a_step = batches_.has_transposed_a ? m : 1;
    const int64_t b_step = has_transposed_b_ ? 1 : n;
    for (int64_t row = 0; row < m; ++row, a += batches_.has_transposed_a ? 1 : k) {
      for (int64_t column = 0; column < n; ++column) {
        const int16_t* weights = b + column * (has_transposed_b_ ? k : 1);
        int64_t sum = 0;
        for (int64_t i = 0; i < k; ++i) sum += int64_t{a[i * a_step]} * weights[i * b_step];
        *steps++ = static_cast<float>(static_cast<double>(sum) * multiplier_);
      }
    }
  }

  MatMulBatches batches_;
  bool has_transposed_b_;
  double multiplier_;
  VectorWriter writer_;
};

}  // namespace

Kernel small_int16_matmul(const KernelRequest& node) {
  if (has_empty_input(node) || !is_symmetric_int16(node.input(0)) ||
      !is_symmetric_int16(node.input(1)) || !is_symmetric_int16(node.output())) {
    return {};
  }
  SmallMatMul product(node);
  if (product.products() > kMostProducts) return {};
  return {.run = std::move(product), .name = "small_int16_matmul"};
}

}  // namespace keel::core::quantized
