#include "subgraph_builder/tflite/block_quantization.h"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "subgraph_builder/graph/narrow_float.h"
#include "subgraph_builder/graph/node_view.h"

namespace keel::core {
namespace {

// The size of a block that covers its axis, however that is resized.
constexpr int64_t kWholeAxis = int64_t{1} << 40;
// From this length on, a copy of a block's scale for each of its rows costs little memory.
constexpr int64_t kShortestRepeatedRun = 32;

float load_parameter(const Value& parameter, int64_t index) {
  switch (parameter.type) {
    case DType::kFloat32: return parameter.as<float>()[index];
    case DType::kFloat16: return static_cast<float>(parameter.as<Float16>()[index]);
    case DType::kBFloat16: return static_cast<float>(parameter.as<BFloat16>()[index]);
    default: return static_cast<float>(load_integer(parameter.type, parameter.data, index));
  }
}

bool all_elements(const Value& parameter, const auto& holds) {
  for (int64_t i = 0; i < parameter.elements(); ++i) {
    if (!holds(load_parameter(parameter, i))) return false;
  }
  return true;
}

Shape block_counts(const Shape& tensor, const Shape& block) {
  Shape counts(tensor.size());
  for (size_t i = 0; i < counts.size(); ++i) counts[i] = ceil_div(tensor[i], block[i]);
  return counts;
}

void validate(const Value& tensor, const BlockParameters& parameters) {
  const Shape& block = parameters.block_shape;
  require(block.size() == tensor.rank() &&
              std::ranges::all_of(block, [](int64_t size) { return size > 0; }),
          "blocks of ", block, " do not fit ", tensor);
  const Shape counts = block_counts(tensor.shape, block);
  const auto fits = [&](const Value& parameter) {
    return std::ranges::equal(parameter.shape, counts, [](int64_t size, int64_t count) {
      return size == 1 || size == count;
    });
  };
  require(fits(parameters.scales), "its scales, ", parameters.scales, ", do not fit its ", counts,
          " blocks");
  require(fits(parameters.zero_points), "its zero points, ", parameters.zero_points,
          ", do not fit its ", counts, " blocks");
  require(all_elements(parameters.zero_points, [](float zero) { return std::isfinite(zero); }),
          "a zero point is not finite");
}

// Merges the blocks along each axis on which neither parameter changes.
Shape merged_block(const Value& tensor, const BlockParameters& parameters) {
  Shape block = parameters.block_shape;
  for (size_t axis = 0; axis < block.size(); ++axis) {
    if (parameters.scales.shape[axis] == 1 && parameters.zero_points.shape[axis] == 1) {
      block[axis] = tensor.is_constant() ? std::max<int64_t>(tensor.shape[axis], 1) : kWholeAxis;
    }
  }
  return block;
}

// The length of the runs that can stand for the blocks, or 0.
int64_t run_length(const Value& tensor, const Shape& block, const Value& zero_points) {
  const float limit = std::ldexp(1.0F, std::min<int>(element_bits(tensor.type), 24));
  const auto is_whole = [&](float zero) {
    return zero == std::trunc(zero) && std::abs(zero) < limit;
  };
  if (tensor.rank() == 0 || tensor.elements() == 0 || !all_elements(zero_points, is_whole))
    return 0;
  const int64_t run = std::min(block.back(), tensor.shape.back());
  if (tensor.shape.back() % run != 0) return 0;
  const bool spans_rows = product(block_counts(tensor.shape, block)) != tensor.elements() / run;
  return !spans_rows || (tensor.is_constant() && run >= kShortestRepeatedRun) ? run : 0;
}

// The parameter for each block of the shape `cell`, within which it must not change.
template <typename T>
std::vector<T> for_each_cell(const Value& parameter, const Shape& block, const Shape& cell,
                             const Shape& counts) {
  std::vector<T> result(static_cast<size_t>(product(counts)));
  const bool has_each_cell = parameter.shape == counts;
  const bool is_shared = parameter.elements() == 1;
  const auto source_of = [&](int64_t index) {
    int64_t source = 0;
    int64_t stride = 1;
    for (size_t axis = counts.size(); axis-- > 0; index /= counts[axis]) {
      const int64_t size = parameter.shape[axis];
      if (size > 1) source += index % counts[axis] * cell[axis] / block[axis] * stride;
      stride *= size;
    }
    return source;
  };
  for (int64_t i = 0; i < std::ssize(result); ++i) {
    const int64_t source = has_each_cell ? i : is_shared ? 0 : source_of(i);
    result[i] = static_cast<T>(load_parameter(parameter, source));
  }
  return result;
}

// They stay in their constant if that has one for each cell.
Scales scales_of_cells(const Value& scales, const Shape& block, const Shape& cell,
                       const Shape& counts, ReadBudget& budget) {
  if (scales.shape == counts && scales.is_constant()) {
    return {scales.type, {scales.data, scales.bytes()}, scales.constant->storage.memory};
  }
  budget.spend(static_cast<uint64_t>(product(counts)) * sizeof(float));
  return Scales(for_each_cell<float>(scales, block, cell, counts));
}

}  // namespace

Quantization block_quantization(const Value& tensor, const BlockParameters& parameters,
                                ReadBudget& budget) {
  validate(tensor, parameters);
  const auto& [block, scales, zero_points] = parameters;
  Shape cell = merged_block(tensor, parameters);
  const int64_t run = run_length(tensor, cell, zero_points);
  if (run != 0) {
    std::ranges::fill(cell, 1);
    cell.back() = run;
  }
  const Shape counts = block_counts(tensor.shape, cell);
  Quantization q{.kind = Quantization::Kind::kBlockwise,
                 .block_size = std::max<int64_t>(run, 1),
                 .scales = scales_of_cells(scales, block, cell, counts, budget),
                 .zero_points = {0}};
  if (run != 0) {
    const float first = load_parameter(zero_points, 0);
    if (all_elements(zero_points, [&](float zero) { return zero == first; })) {
      q.zero_points = {static_cast<int32_t>(first)};
      return q;
    }
  }
  budget.spend(static_cast<uint64_t>(product(counts)) * sizeof(float));
  if (run != 0) {
    q.zero_points = for_each_cell<int32_t>(zero_points, block, cell, counts);
  } else {
    q.grid = {tensor.shape, cell, for_each_cell<float>(zero_points, block, cell, counts)};
  }
  return q;
}

bool is_all_zero(const Value& parameter) {
  return all_elements(parameter, [](float element) { return element == 0; });
}

}  // namespace keel::core
