#include "src/kernels/gemm/low_bit_words.h"

#include <cstring>

namespace keel::core::gemm {
namespace {

constexpr int64_t kWordBytes = sizeof(uint32_t);

// Calls `visit(offset)` with the place in its panel of each word of a column, in the order of K.
void for_each_word(const Config& config, int64_t column, const auto& visit) {
  const LowBitLayout layout(config);
  const int64_t block_words = config.b.block_size * layout.bits / 8 / kWordBytes;
  const int64_t stride = config.panel_columns * kWordBytes;
  int64_t offset = layout.weights_at + column * kWordBytes;
  for (int64_t block = 0; block < layout.blocks; ++block, offset += layout.scale_bytes) {
    for (int64_t i = 0; i < block_words; ++i, offset += stride) visit(offset);
  }
}

template <int kBits>
void unpack_column(const Config& config, const std::byte* panel, int64_t column, int8_t* weights) {
  for_each_word(config, column, [&](int64_t offset) {
    uint32_t word = 0;
    std::memcpy(&word, panel + offset, sizeof(word));
    for (int shift = 0; shift < 32; shift += kBits) {
      *weights++ = static_cast<int8_t>((word >> shift & ((1U << kBits) - 1)) - (1U << (kBits - 1)));
    }
  });
}

}  // namespace

void pack_low_bit_words(const PanelSource& source, std::byte* panel, int32_t* terms) {
  const RhsFormat& b = source.config.b;
  const auto bits = static_cast<int64_t>(element_bits(b.element));
  const uint32_t flip = flip_to_unsigned(b.element) * 0x0101'0101U;
  for (int64_t column = 0; column < source.columns; ++column) {
    const std::byte* from =
        static_cast<const std::byte*>(source.data) + (source.first + column * b.stride) * bits / 8;
    for_each_word(source.config, column, [&](int64_t offset) {
      uint32_t word = 0;
      std::memcpy(&word, from, sizeof(word));
      from += sizeof(word);
      word ^= flip;
      std::memcpy(panel + offset, &word, sizeof(word));
    });
  }
  pack_block_scales(source, panel, terms);
}

void unpack_low_bit_words(const Config& config, const std::byte* matrix, int64_t column,
                          int8_t* weights) {
  const int64_t nr = config.panel_columns;
  const auto unpack = config.b.element == DType::kInt2 ? unpack_column<2> : unpack_column<4>;
  unpack(config, matrix + column / nr * config.panel_bytes, column % nr, weights);
}

}  // namespace keel::core::gemm
