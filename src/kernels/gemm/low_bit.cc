#include "src/kernels/gemm/low_bit.h"

#include <cstring>

#include "subgraph_builder/graph/narrow_float.h"

namespace keel::core::gemm {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);

// The sum of `count` weights, each as a signed number.
template <int kBits>
int32_t sum_weights(const std::byte* weights, int64_t count, uint8_t flip) {
  constexpr uint64_t kEachByte = 0x0101'0101'0101'0101;
  constexpr uint64_t kLowFields = kEachByte * ((1U << kBits) - 1);
  int64_t sum = -count * (1 << (kBits - 1));
  for (const std::byte* end = weights + count * kBits / 8; weights != end; weights += 8) {
    uint64_t word = 0;
    std::memcpy(&word, weights, sizeof(word));
    word ^= kEachByte * flip;
    uint64_t bytes = 0;
    for (int shift = 0; shift < 8; shift += kBits) bytes += word >> shift & kLowFields;
    sum += static_cast<int64_t>(bytes * kEachByte >> 56);  // At most 240.
  }
  return static_cast<int32_t>(sum);
}

}  // namespace

LowBitLayout::LowBitLayout(const Config& config)
    : bits(static_cast<int64_t>(element_bits(config.b.element))),
      blocks(config.b.k / config.b.block_size),
      run_length(config.b.has_lhs_blocks ? kLhsBlockSize : config.b.block_size),
      runs(config.b.has_lhs_blocks ? config.b.k / kLhsBlockSize : blocks),
      step_bytes(config.panel_columns * kLowBitStep * bits / 8),
      scale_bytes(config.panel_columns * (config.b.has_half_scales ? 2 : kFloatBytes)),
      zero_points_at(config.panel_columns * kFloatBytes),
      weights_at(zero_points_at * (config.b.has_zero_points ? 1 + blocks : 1)),
      panel_bytes(weights_at + config.b.k / kLowBitStep * step_bytes + blocks * scale_bytes) {}

bool has_low_bit_steps(const RhsFormat& b, int64_t bits, int64_t longest_block) {
  return static_cast<int64_t>(element_bits(b.element)) == bits && b.block_size % kLowBitStep == 0 &&
         b.block_size <= longest_block && b.k / b.segments % kLowBitStep == 0 &&
         (!b.has_lhs_blocks || (bits == 2 && b.block_size == b.k));
}

int64_t low_bit_panel_bytes(const Config& config) { return LowBitLayout(config).panel_bytes; }

int64_t low_bit_note_bytes(const Config& config) {
  const LowBitLayout layout(config);
  return (layout.runs + (config.b.has_zero_points ? layout.blocks : 0)) * kFloatBytes;
}

void pack_block_scales(const PanelSource& source, std::byte* panel, int32_t* terms) {
  const RhsFormat b = source.config.b;
  const LowBitLayout layout(source.config);
  const int64_t nr = source.config.panel_columns;
  const int64_t weight_bytes = b.block_size / kLowBitStep * layout.step_bytes;
  const uint8_t flip = flip_to_unsigned(b.element);
  const auto of_block = [](const auto& values, int64_t block) -> float {
    return values[values.size() == 1 ? 0 : block];
  };
  const Scales& given = source.blocks->scales;
  const auto* stored_halves = given.type() == DType::kFloat16 && given.size() > 1
                                  ? reinterpret_cast<const Float16*>(given.stored().data())
                                  : nullptr;
  auto* zero_points = reinterpret_cast<float*>(panel + layout.zero_points_at);
  for (int64_t column = 0; column < source.columns; ++column) {
    const int64_t first = source.first + column * b.stride;
    const int64_t first_block = first / b.block_size;
    const std::byte* from = static_cast<const std::byte*>(source.data) + first * layout.bits / 8;
    std::byte* scales = panel + layout.weights_at + weight_bytes;
    int32_t whole_sum = 0;
    double real_sum = 0;
    for (int64_t block = 0; block < layout.blocks; ++block) {
      const float scale = of_block(given, first_block + block);
      if (b.has_half_scales && stored_halves != nullptr) {
        reinterpret_cast<Float16*>(scales)[column] = stored_halves[first_block + block];
      } else if (b.has_half_scales) {
        reinterpret_cast<Float16*>(scales)[column] = Float16(scale);
      } else {
        reinterpret_cast<float*>(scales)[column] = scale;
      }
      if (b.has_zero_points) {
        zero_points[block * nr + column] =
            scale * of_block(source.blocks->zero_points, first_block + block);
      }
      const int32_t sum = layout.bits == 4 ? sum_weights<4>(from, b.block_size, flip)
                                           : sum_weights<2>(from, b.block_size, flip);
      whole_sum += sum;
      real_sum += double{scale} * sum;
      from += b.block_size * layout.bits / 8;
      scales += weight_bytes + layout.scale_bytes;
    }
    terms[column] = whole_sum;
    reinterpret_cast<float*>(panel)[column] = static_cast<float>(real_sum);
  }
}

void dequantize_low_bit_column(const Config& config, const std::byte* matrix, int64_t column,
                               const int8_t* weights, float* reals) {
  const RhsFormat& b = config.b;
  const LowBitLayout layout(config);
  const int64_t nr = config.panel_columns;
  const int64_t weight_bytes = b.block_size / kLowBitStep * layout.step_bytes;
  const std::byte* scales =
      matrix + column / nr * layout.panel_bytes + layout.weights_at + weight_bytes;
  for (int64_t k = 0; k < b.k; scales += weight_bytes + layout.scale_bytes) {
    const float scale =
        b.has_half_scales
            ? static_cast<float>(reinterpret_cast<const Float16*>(scales)[column % nr])
            : reinterpret_cast<const float*>(scales)[column % nr];
    for (const int64_t end = k + b.block_size; k < end; ++k) {
      reals[k] = static_cast<float>(weights[k]) * scale;
    }
  }
}

void note_block_sums(const Gemm& gemm, IndexRange rows, const PackedLhs& packed) {
  const RhsFormat& b = gemm.config.b;
  if (!b.has_zero_points) return;
  const LowBitLayout layout(gemm.config);
  for (int64_t r = 0; r < packed.count; ++r) {
    auto* run_sums = reinterpret_cast<int32_t*>(packed.notes + r * gemm.config.lhs_note_bytes);
    auto* block_sums = reinterpret_cast<float*>(run_sums + layout.runs);
    const int64_t excess = (packed.zero_points[r] - 128) * layout.run_length;
    const auto sum_of = [&](int64_t run) { return static_cast<float>(run_sums[run] - excess); };
    if (b.has_lhs_blocks) {
      const float* scales = gemm.a.block_scales + (rows.begin + r) * layout.runs;
      block_sums[0] = 0;
      for (int64_t run = 0; run < layout.runs; ++run) block_sums[0] += sum_of(run) * scales[run];
    } else {
      for (int64_t run = 0; run < layout.runs; ++run) block_sums[run] = sum_of(run);
    }
  }
}

}  // namespace keel::core::gemm
