#include "src/kernels/quantized/a4w2_layer.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "src/kernels/common/scalar_math.h"
#include "src/kernels/common/scratch_layout.h"
#include "src/kernels/quantized/low_bit_weights.h"
#include "src/kernels/quantized/output_scaling.h"
#include "subgraph_builder/ops/a4w2_fully_connected.h"
#include "subgraph_builder/ops/registry.h"

namespace keel::core::quantized {
namespace {

// From quantized rows to the node's output.
class LowBitGemm {
 public:
  LowBitGemm(const KernelRequest& node, const gemm::RhsFormat& format, ScratchLayout& scratch,
             float offset)
      : rows_(node.input(0).elements() / format.k),
        config_(node, format, rows_),
        packed_(pack_low_bit_weights(node, config_, node.input(1), offset)),
        scratch_(scratch.add<std::byte>(static_cast<int64_t>(config_.scratch_bytes),
                                        node.threads.size())),
        initial_sums_(gemm::initial_sums(config_, packed_)),
        scaling_(node, format) {}

  void run(const KernelCall& call, const gemm::Lhs& a) const {
    const gemm::IntegerEpilogue epilogue = scaling_.epilogue(initial_sums_.data());
    gemm::multiply({.config = config_,
                    .m = rows_,
                    .a = a,
                    .b = packed_.data(),
                    .c = call.output(),
                    .c_stride = config_.b.n,
                    .integer_epilogue = &epilogue,
                    .scratch = scratch_.in(call)},
                   call.threads);
  }

 private:
  int64_t rows_;
  gemm::Config config_;
  Weights packed_;
  ScratchArray<std::byte> scratch_;
  std::vector<int32_t> initial_sums_;
  OutputScaling scaling_;
};

constexpr Encoding kInt4Steps{.zero_point = 128};

// Rounds a block to kInt4Steps, and returns its scale. The compiler vectorizes these loops.
float quantize_a4_block(const float* __restrict values, float range_dilation,
                        uint8_t* __restrict steps) {
  // Next to this number floats are 1 apart, so adding it rounds to an integer in the low bits.
  constexpr float kRounder = 0x1.8p23F;
  const float scale = a4w2_block_scale(largest_magnitude({values, kA4W2BlockSize}), range_dilation);
  if (!(scale >= std::numeric_limits<float>::min())) {
    std::fill_n(steps, kA4W2BlockSize, kInt4Steps.zero_point);
    return scale;
  }
  const float steps_per_unit = 1 / scale;  // A power of two.
  for (int64_t k = 0; k < kA4W2BlockSize; ++k) {
    const float bounded = std::min(std::max(values[k] * steps_per_unit, -8.0F), 7.0F);
    steps[k] =
        static_cast<uint8_t>(std::bit_cast<int32_t>(bounded + kRounder) + kInt4Steps.zero_point);
  }
  return scale;
}

}  // namespace

Kernel a4w2_fully_connected(const KernelRequest& node) {
  static_assert(kA4W2BlockSize == gemm::kLhsBlockSize);
  constexpr int64_t kBlockWork = 1000;
  const auto* attributes = find_custom<A4W2Attributes>(node.node());
  if (attributes == nullptr || !is_dynamic_range(node)) return {};
  const float offset = attributes->has_centered_weights ? 0.5F : 0;
  const std::optional<gemm::RhsFormat> format =
      low_bit_format(node.input(1), offset, /*has_lhs_blocks=*/true);
  if (!format) return {};
  ScratchLayout scratch;
  const int64_t blocks = node.input(0).elements() / kA4W2BlockSize;
  const auto steps = scratch.add<uint8_t>(node.input(0).elements() + kTailPadding);
  const auto scales = scratch.add<float>(blocks);
  auto run = [=, product = LowBitGemm(node, *format, scratch, offset), k = format->k,
              range_dilation = attributes->range_dilation](const KernelCall& call) {
    call.threads.parallel_for(blocks, kBlockWork, [&](int64_t begin, int64_t end, size_t) {
      for (int64_t i = begin; i < end; ++i) {
        scales.in(call)[i] = quantize_a4_block(call.input<float>(0) + i * kA4W2BlockSize,
                                               range_dilation, steps.in(call) + i * kA4W2BlockSize);
      }
    });
    product.run(call, {.data = steps.in(call),
                       .stride = k,
                       .k = k,
                       .encodings = &kInt4Steps,
                       .block_scales = scales.in(call)});
  };
  return {.run = std::move(run),
          .scratch_bytes = scratch.bytes(),
          .packed_inputs = input_bit(1) | input_bit(2)};
}

}  // namespace keel::core::quantized
