#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <memory>

#include "src/kernels/reference/families.h"
#include "subgraph_builder/ops/a4w2_fully_connected.h"
#include "subgraph_builder/ops/registry.h"

namespace keel::core {
namespace {

constexpr int64_t kWeightsPerByte = 4;

struct InputBlock {
  double scale;
  std::array<int8_t, kA4W2BlockSize> steps;
};

// A block with a value that is not finite gets a scale of NaN, which then reaches its whole row.
InputBlock quantize_block(const float* values, float range_dilation) {
  float largest = 0;
  for (int64_t k = 0; k < kA4W2BlockSize; ++k) {
    if (!std::isfinite(values[k])) return {.scale = std::numeric_limits<double>::quiet_NaN()};
    largest = std::max(largest, std::abs(values[k]));
  }
  InputBlock block{.scale = a4w2_block_scale(largest, range_dilation)};
  if (block.scale == 0) return block;
  for (int64_t k = 0; k < kA4W2BlockSize; ++k) {
    block.steps[k] =
        static_cast<int8_t>(std::clamp(std::nearbyint(values[k] / block.scale), -8.0, 7.0));
  }
  return block;
}

// Twice the weights that each byte stands for, so that centered ones are whole numbers too.
using DoubledWeights = std::array<std::array<int8_t, kWeightsPerByte>, 256>;

constexpr DoubledWeights doubled_weights(bool is_centered) {
  DoubledWeights table{};
  for (int byte = 0; byte < 256; ++byte) {
    for (int i = 0; i < kWeightsPerByte; ++i) {
      const int stored = (((byte >> (2 * i)) & 3) ^ 2) - 2;
      table[byte][i] = static_cast<int8_t>(2 * stored + (is_centered ? 1 : 0));
    }
  }
  return table;
}

constexpr DoubledWeights kPlainWeights = doubled_weights(false);
constexpr DoubledWeights kCenteredWeights = doubled_weights(true);

double dot(std::span<const InputBlock> row, const uint8_t* packed, const DoubledWeights& table) {
  double total = 0;
  for (const InputBlock& block : row) {
    std::array<int8_t, kA4W2BlockSize> weights;
    for (int64_t k = 0; k < kA4W2BlockSize; k += kWeightsPerByte) {
      std::memcpy(&weights[k], table[*packed++].data(), kWeightsPerByte);
    }
    int32_t sum = 0;
    for (int64_t k = 0; k < kA4W2BlockSize; ++k) sum += block.steps[k] * weights[k];
    total += block.scale * sum;
  }
  return total / 2;
}

Kernel a4w2_fully_connected(const KernelRequest& node) {
  const auto* found = find_custom<A4W2Attributes>(node.node());
  if (found == nullptr) return {};
  const int64_t channels = node.input(1).shape[0];
  const int64_t depth = node.input(1).shape[1];
  const int64_t input_blocks = node.input(0).elements() / kA4W2BlockSize;
  const auto run = [=, attributes = *found, results = node.output().elements(),
                    quantization = node.input(1).quantization, has_bias = node.has_input(2),
                    clamp = node.activation()](const KernelCall& call) {
    auto* blocks = reinterpret_cast<InputBlock*>(call.scratch);
    for (int64_t i = 0; i < input_blocks; ++i) {
      blocks[i] =
          quantize_block(call.input<float>(0) + i * kA4W2BlockSize, attributes.range_dilation);
    }
    const auto& table = attributes.has_centered_weights ? kCenteredWeights : kPlainWeights;
    const Scales& scales = quantization->scales;
    const auto row_blocks = static_cast<size_t>(depth / kA4W2BlockSize);
    call.threads.parallel_for(results, 2 * depth, [&](int64_t begin, int64_t end, size_t) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t channel = i % channels;
        const double sum = dot({blocks + i / channels * row_blocks, row_blocks},
                               call.input<uint8_t>(1) + channel * depth / kWeightsPerByte, table);
        const auto result = static_cast<float>(sum * scales[scales.size() == 1 ? 0 : channel] +
                                               (has_bias ? call.input<float>(2)[channel] : 0));
        call.output<float>()[i] = std::clamp(result, clamp.min, clamp.max);
      }
    });
  };
  return {.run = run, .scratch_bytes = static_cast<size_t>(input_blocks) * sizeof(InputBlock)};
}

}  // namespace

void add_a4w2_fully_connected_kernels(KernelRegistry& registry) {
  registry.add_reference({Op::CUSTOM}, a4w2_fully_connected);
}

}  // namespace keel::core
