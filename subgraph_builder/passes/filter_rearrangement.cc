#include "subgraph_builder/passes/filter_rearrangement.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

namespace keel::core {

bool can_rearrange(const Value& filter) {
  if (!filter.is_constant() || filter.is_blockwise()) return false;
  if (filter.type == DType::kFloat32) return true;
  const auto is_shared = [first = filter.zero_point()](int32_t each) { return each == first; };
  const int32_t lowest = filter.type == DType::kInt8 ? INT8_MIN : 0;
  return TypeSet{DType::kInt8, DType::kUint8}.contains(filter.type) && filter.is_quantized() &&
         std::ranges::all_of(filter.quantization->zero_points, is_shared) &&
         filter.zero_point() >= lowest && filter.zero_point() <= lowest + UINT8_MAX;
}

Value rearranged(const Value& filter, Shape shape, const Digest& arrangement, WeightCache& cache,
                 FunctionRef<void(CopyWeights)> arrange) {
  validate_shape(filter.type, shape);
  Value result = filter.like(std::move(shape));
  const auto size = static_cast<int64_t>(element_bytes(filter.type));
  const auto fill = [&](std::byte* weights) {
    std::memset(weights, size == 1 ? filter.zero_point() : 0, result.bytes());
    arrange([&](const WeightRun& run) {
      const std::byte* from = filter.data + run.from * size;
      std::byte* to = weights + run.to * size;
      const int64_t together = run.from_step == 1 && run.to_step == 1 ? run.count : 1;
      for (int64_t i = 0; i < run.count; i += together) {
        std::memcpy(to + i * run.to_step * size, from + i * run.from_step * size, together * size);
      }
    });
  };
  derive_constant(result, arrangement.with(result.shape, fingerprint(filter)), cache, fill);
  return result;
}

void repeat_scales(Value& value, int64_t times) {
  if (!value.is_quantized() || value.is_per_tensor()) return;
  const Quantization& once = *value.quantization;
  std::vector<float> scales;
  std::vector<int32_t> zero_points;
  for (int64_t i = 0; i < times; ++i) {
    scales.insert(scales.end(), once.scales.begin(), once.scales.end());
    zero_points.insert(zero_points.end(), once.zero_points.begin(), once.zero_points.end());
  }
  Quantization repeated = once;
  repeated.scales = Scales(std::move(scales));
  repeated.zero_points = std::move(zero_points);
  value.quantization = std::make_shared<const Quantization>(std::move(repeated));
}

}  // namespace keel::core
