// The order of int4 and int2 weights that the x86 and the portable microkernels share. Consecutive
// weights make a 32-bit word, as in the file but unsigned, and the words of all the columns of a
// panel lie side by side. low_bit.h has the rest of a panel.
#pragma once

#include <cstddef>
#include <cstdint>

#include "src/kernels/gemm/low_bit.h"

namespace keel::core::gemm {

void pack_low_bit_words(const PanelSource& source, std::byte* panel, int32_t* terms);
void unpack_low_bit_words(const Config& config, const std::byte* matrix, int64_t column,
                          int8_t* weights);

inline constexpr RhsLayout kLowBitWords{.name = "low-bit words",
                                        .panel_bytes = low_bit_panel_bytes,
                                        .pack = pack_low_bit_words,
                                        .unpack = unpack_low_bit_words};

// The sum of a block must fit an int32.
template <int kBits>
bool fits_low_bit_words(const RhsFormat& b) {
  return has_low_bit_steps(b, kBits, 1 << 18);
}

// Of 16 bytes of a row, brings together each four that meet the same field of a word's bytes.
template <int kBits>
alignas(16) inline constexpr uint8_t kFieldOrder[16] = {0, 2,  4,  6,  1, 3,  5,  7,
                                                        8, 10, 12, 14, 9, 11, 13, 15};
template <>
alignas(16) inline constexpr uint8_t kFieldOrder<2>[16] = {0, 4, 8,  12, 1, 5, 9,  13,
                                                           2, 6, 10, 14, 3, 7, 11, 15};

}  // namespace keel::core::gemm
