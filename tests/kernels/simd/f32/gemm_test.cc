#include "src/kernels/simd/f32/gemm.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <algorithm>
#include <random>
#include <vector>

namespace keel::core::f32 {
namespace {

// Small integers make every sum exact, in any order.
std::vector<float> integers(int64_t count) {
  std::minstd_rand engine(count);
  std::vector<float> values(count + kTailPadding / sizeof(float));
  for (float& value : values) value = static_cast<float>(engine() % 9) - 4;
  return values;
}

// Every matrix has gaps between its rows, and the residual lacks the last column.
void check(int64_t m, int64_t k, int64_t n, bool transposed, ThreadPool& threads) {
  constexpr float kUntouched = 0.5F;
  const MatrixLayout layout{k, n, (transposed ? k : n) + 2, transposed};
  const std::vector<float> a = integers(m * (k + 1));
  const std::vector<float> b = integers((k + 2) * (n + 2));
  const std::vector<float> bias = integers(n);
  const std::vector<float> residual = integers(m * n);
  const Buffer packed(packed_bytes(layout));
  std::vector<float> c(m * (n + 3), kUntouched);
  std::vector<float> expected = c;
  for (int64_t i = 0; i < m; ++i) {
    for (int64_t j = 0; j < n; ++j) {
      float sum = bias[j] + (j < n - 1 ? residual[i * n + j] : 0);
      for (int64_t l = 0; l < k; ++l) {
        sum += a[i * (k + 1) + l] * b[transposed ? j * layout.stride + l : l * layout.stride + j];
      }
      expected[i * (n + 3) + j] = std::clamp(sum, -200.0F, 300.0F);
    }
  }
  multiply({.rows = m,
            .columns = n,
            .depth = k,
            .a = {a.data(), k + 1},
            .b = pack(layout, b.data(), packed.as<float>(), &threads),
            .c = c.data(),
            .c_stride = n + 3,
            .epilogue = Epilogue(bias.data()).add(residual.data(), n, n - 1).clamp({-200, 300})},
           threads);
  EXPECT_TRUE(c == expected) << m << " x " << k << " x " << n << ", " << vector_lanes() << " lanes";
}

TEST(FloatGemm, IsExactOnEveryInstructionSet) {
  ThreadPool threads(3);
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (const int64_t m : {1, 2, 3, 4, 5, 6, 7, 8, 13, 100}) {
      for (const int64_t n : {1, 2, 3, 7, 8, 13, 16, 22, 33, 44, 64, 85}) {
        check(m, 3, n, true, threads);
        check(m, 21, n, m % 2 == 0, threads);
      }
    }
    check(1, 2400, 70, true, threads);
    check(14, 2400, 130, false, threads);
    check(30, 1200, 1, true, threads);
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
}  // namespace keel::core::f32
