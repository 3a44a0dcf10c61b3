#include "src/kernels/gemm/arm/integer_operands.h"

#if defined(__aarch64__)

#include <cstring>
#include <vector>

#include "base/arithmetic.h"
#include "src/kernels/gemm/arm/intrinsics.h"

namespace keel::core::gemm::arm {
namespace {

constexpr int64_t kVectorBytes = 16;

KEEL_TILE_INLINE uint8x16_t flipped(uint8x16_t bytes) { return veorq_u8(bytes, vdupq_n_u8(128)); }

struct WeightSums {
  int32_t positive = 0;
  int32_t negative = 0;
};

WeightSums sum_weights(const int8_t* weights, int64_t count, int8_t zero_point) {
  const int8x16_t zero = vdupq_n_s8(zero_point);
  uint32x4_t above = vdupq_n_u32(0);
  uint32x4_t below = above;
  int64_t k = 0;
  for (; k + kVectorBytes <= count; k += kVectorBytes) {
    const int8x16_t w = vld1q_s8(weights + k);
    above = vpadalq_u16(above, vpaddlq_u8(vreinterpretq_u8_s8(vsubq_s8(vmaxq_s8(w, zero), zero))));
    below = vpadalq_u16(below, vpaddlq_u8(vreinterpretq_u8_s8(vsubq_s8(zero, vminq_s8(w, zero)))));
  }
  WeightSums sums{static_cast<int32_t>(vaddvq_u32(above)),
                  -static_cast<int32_t>(vaddvq_u32(below))};
  for (; k < count; ++k) {
    (weights[k] > zero_point ? sums.positive : sums.negative) += weights[k] - zero_point;
  }
  return sums;
}

// Calls `copy(from, to)` for each vector of the rows. A segment is copied for all the rows of a
// line before the next one, which overwrites what it wrote too much.
template <typename Element, typename Copy>
KEEL_TILE_INLINE void gather(const Gemm& gemm, IndexRange rows, std::byte* data, const Copy& copy) {
  const int64_t row_bytes = gemm.config.lhs_row_bytes;
  const Lhs a = in_long_lines(gemm.a);
  const int64_t stride = a.stride;
  const int64_t length = a.k;
  for (LineCursor line(a, rows); line.count() > 0; line.advance()) {
    const int64_t count = line.count();
    uint8_t* joined = reinterpret_cast<uint8_t*>(data) + line.row() * row_bytes;
    for (const int64_t segment : a.segments) {
      const Element* from = line.data<Element>() + segment;
      uint8_t* to = joined;
      if (length <= kVectorBytes) {
#pragma GCC unroll 4
        for (int64_t r = 0; r < count; ++r, from += stride, to += row_bytes) copy(from, to);
      } else {
        for (int64_t r = 0; r < count; ++r, from += stride, to += row_bytes) {
          for (int64_t k = 0; k < length; k += kVectorBytes) copy(from + k, to + k);
        }
      }
      joined += length;
    }
  }
}

// One segment of 2 * kPairs rows.
template <bool kFlips, int kPairs>
KEEL_TILE_INLINE void interleave_segment(const uint8_t* from, int64_t stride, int64_t length,
                                         std::byte* to, int64_t row_bytes) {
  uint64_t* pairs[kPairs];
  KEEL_TILE_FOR(p, kPairs) pairs[p] = reinterpret_cast<uint64_t*>(to + 2 * p * row_bytes);
  const uint8_t* end = from + length;
  do {
    uint64x2x2_t both[kPairs];
    KEEL_TILE_FOR(r, 2 * kPairs) {
      const uint8x16_t bytes = vld1q_u8(from + r * stride);
      both[r / 2].val[r % 2] = vreinterpretq_u64_u8(kFlips ? flipped(bytes) : bytes);
    }
    KEEL_TILE_FOR(p, kPairs) {
      vst2q_u64(pairs[p], both[p]);
      pairs[p] = afresh(pairs[p] + 4);
    }
    from = afresh(from + kVectorBytes);
  } while (from < end);
}

// As in `gather`, each segment overwrites what the one before it wrote too much.
template <bool kFlips>
void interleave_all(const ByteRows& rows, std::byte* data, int64_t row_bytes) {
  const int64_t stride = rows.stride;
  const int64_t length = rows.length;
  for (const int64_t segment : rows.segments) {
    const uint8_t* from = rows.data + segment;
    std::byte* to = data;
    int64_t left = rows.count;
    for (; left >= 4; left -= 4, from += 4 * stride, to += 4 * row_bytes) {
      interleave_segment<kFlips, 2>(from, stride, length, to, row_bytes);
    }
    for (; left > 0; left -= 2, from += 2 * stride, to += 2 * row_bytes) {
      interleave_segment<kFlips, 1>(from, left > 1 ? stride : 0, length, to, row_bytes);
    }
    data += 2 * length;
  }
}

}  // namespace

int64_t panel_bytes(const Config& config) {
  return int64_t{sizeof(PanelHeader)} + kPanelColumns * config.padded_k;
}

template <int kStep>
void pack_panel(const PanelSource& source, std::byte* panel, int32_t* terms) {
  const Config& config = source.config;
  const int32_t origin = *config.microkernel->lhs_origin;
  const int64_t count = round_up(source.columns, kPanelColumns / 2);
  // The padding meets bytes of A that mean nothing, so it must be stored as 0.
  const auto flip = static_cast<int8_t>(origin - 128);
  const std::span<int8_t> columns = source.int8_columns(count, flip);
  PanelHeader header{};
  for (int64_t c = 0; c < source.columns; ++c) {
    const WeightSums sums = sum_weights(&columns[c * config.padded_k], config.b.k,
                                        static_cast<int8_t>(config.b.int8_zero_point()));
    terms[c] = sums.positive + sums.negative;
    header.lowest[c] = -origin * sums.positive + (255 - origin) * sums.negative;
    header.highest[c] = (255 - origin) * sums.positive - origin * sums.negative;
  }
  if (flip != 0) {
    for (int8_t& weight : columns) weight = static_cast<int8_t>(weight ^ flip);
  }
  std::memcpy(panel, &header, sizeof(header));
  interleave<int8_t, kStep>(columns.data(), count, config.padded_k, panel + sizeof(header));
}

template void pack_panel<1>(const PanelSource&, std::byte*, int32_t*);
template void pack_panel<4>(const PanelSource&, std::byte*, int32_t*);
template void pack_panel<8>(const PanelSource&, std::byte*, int32_t*);

int64_t gathered_row_bytes(const Config& config) {
  return byte_rows_per_row(config.b.type) * round_up(config.b.k + kVectorBytes - 1, kVectorBytes);
}

void gather_rows(const Gemm& gemm, IndexRange rows, std::byte* data) {
  if (byte_rows_per_row(gemm.config.b.type) == 2) {
    const int64_t high = gemm.config.lhs_row_bytes / 2;
    gather<int16_t>(gemm, rows, data, [high](const int16_t* from, uint8_t* to) {
      const uint8x16x2_t halves = vld2q_u8(reinterpret_cast<const uint8_t*>(from));
      vst1q_u8(to, flipped(halves.val[0]));
      vst1q_u8(to + high, halves.val[1]);
    });
  } else if (flip_of(gemm) != 0) {
    gather<uint8_t>(gemm, rows, data, [](const uint8_t* from, uint8_t* to) {
      vst1q_u8(to, flipped(vld1q_u8(from)));
    });
  } else {
    gather<uint8_t>(gemm, rows, data,
                    [](const uint8_t* from, uint8_t* to) { vst1q_u8(to, vld1q_u8(from)); });
  }
}

void interleave_pairs(const ByteRows& rows, uint8_t flip, std::byte* data, int64_t row_bytes) {
  (flip != 0 ? interleave_all<true> : interleave_all<false>)(rows, data, row_bytes);
}

}  // namespace keel::core::gemm::arm

#endif  // defined(__aarch64__)
