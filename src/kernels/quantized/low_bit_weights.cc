#include "src/kernels/quantized/low_bit_weights.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "src/kernels/common/real_values.h"
#include "src/kernels/gemm/microkernel.h"

namespace keel::core::quantized {
namespace {

// The zero point of weights that are symmetric around the middle of their range.
int32_t middle_of(DType type) { return type == DType::kUint4 ? 8 : 0; }

bool is_symmetric(const Value& weights) {
  const Quantization& q = *weights.quantization;
  const auto is_middle = [&](auto zero_point) { return zero_point == middle_of(weights.type); };
  return q.grid ? std::ranges::all_of(q.grid->zero_points, is_middle)
                : std::ranges::all_of(q.zero_points, is_middle);
}

// How many weights of a row share a scale.
int64_t block_size_of(const Value& weights) {
  const Quantization& q = *weights.quantization;
  const int64_t k = weights.shape[1];
  if (q.grid) return std::min(q.grid->block_shape.back(), k);
  if (weights.is_blockwise()) return q.block_size;
  return weights.is_per_tensor() || q.axis == 0 ? k : 1;
}

gemm::BlockScales block_scales_of(const Value& weights, const gemm::RhsFormat& b, float offset) {
  if (!b.has_zero_points && !weights.has_block_grid()) return {weights.quantization->scales};
  std::vector<float> scales;
  std::vector<float> zero_points;
  const ScaleMap map(weights);
  for (int64_t first = 0; first < weights.elements(); first += b.block_size) {
    map.for_each_run(first, 1, [&](int64_t, int64_t, float scale, float zero_point) {
      scales.push_back(scale);
      zero_points.push_back(zero_point - static_cast<float>(middle_of(weights.type)) - offset);
    });
  }
  return {Scales(std::move(scales)), std::move(zero_points)};
}

}  // namespace

std::optional<gemm::RhsFormat> low_bit_format(const Value& weights, float offset,
                                              bool has_lhs_blocks) {
  if (!kPackedTypes.contains(weights.type) || !weights.is_constant() || !weights.is_quantized() ||
      weights.rank() != 2 || weights.elements() == 0) {
    return std::nullopt;
  }
  const gemm::RhsFormat format{.k = weights.shape[1],
                               .n = weights.shape[0],
                               .stride = weights.shape[1],
                               .transposed = true,
                               .type = gemm::GemmType::kDynamicLowBit,
                               .element = weights.type,
                               .block_size = block_size_of(weights),
                               .has_half_scales = weights.quantization->scales.fit_float16(),
                               .has_zero_points = offset != 0 || !is_symmetric(weights),
                               .has_lhs_blocks = has_lhs_blocks};
  // The portable microkernel, which needs no feature, takes all that any other does.
  const bool is_taken =
      format.k % format.block_size == 0 && gemm::choose_microkernel({}, format, 1) != nullptr;
  return is_taken ? std::optional(format) : std::nullopt;
}

Weights pack_low_bit_weights(const KernelRequest& request, const gemm::Config& config,
                             const Value& weights, float offset) {
  return gemm::find_or_pack(
      request.weights, request.threads, config, digest_of(fingerprint(weights), offset), 1,
      [&] { return weights.data; }, [&] { return block_scales_of(weights, config.b, offset); });
}

const char* low_bit_kernel_name(const gemm::RhsFormat& format, int64_t rows) {
  constexpr int64_t kMostGemvRows = 4;
  if (format.element == DType::kInt2) return "dynamic_int2_gemm";
  return format.block_size < format.k || rows <= kMostGemvRows ? "dynamic_int4_gemv"
                                                               : "dynamic_int8_gemm";
}

}  // namespace keel::core::quantized
