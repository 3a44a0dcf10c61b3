#include "src/kernels/gemm/arm/low_bit_operands.h"
#if defined(__aarch64__)

#include <algorithm>
#include <bit>

#include "src/kernels/gemm/arm/intrinsics.h"

namespace keel::core::gemm::arm::low_bit {
namespace {

// Puts one step of a column's weights into a field of `bytes`.
template <int kBits>
void insert_field(const uint8_t* stored, uint8_t flip, int field, uint8x16_t (&bytes)[2]) {
  constexpr int kFields = 8 / kBits;
  constexpr uint8x16_t kIndices = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  const uint8x16_t places = vshlq_n_u8(vandq_u8(kIndices, vdupq_n_u8(kFields - 1)), kBits / 2);
  const int8x16_t shifts =
      vsubq_s8(vdupq_n_s8(static_cast<int8_t>(kBits * field)), vreinterpretq_s8_u8(places));
  const uint8x16_t mask = vdupq_n_u8(((1 << kBits) - 1) << (kBits * field));
  const uint8x16_t weights = veorq_u8(vld1q_u8(stored), vdupq_n_u8(flip));
  for (int half = 0; half < 2; ++half) {
    const uint8x16_t k = vaddq_u8(kIndices, vdupq_n_u8(16 * half));
    const uint8x16_t sources = vqtbl1q_u8(weights, vshrq_n_u8(k, kFields / 2));
    bytes[half] = vbslq_u8(mask, vshlq_u8(sources, shifts), bytes[half]);
  }
}

template <WeightOrder kOrder>
void store_quad(const uint8x16_t (&bytes)[4][2], std::byte* quad) {
  for (int64_t half = 0; half < 2; ++half) {
    if constexpr (kOrder == WeightOrder::kFours) {
      const auto fours = [&](int column) { return vreinterpretq_u32_u8(bytes[column][half]); };
      const uint32x4x4_t all = {{fours(0), fours(1), fours(2), fours(3)}};
      vst4q_u32(reinterpret_cast<uint32_t*>(quad) + 16 * half, all);
    } else {
      const auto eights = [&](int64_t column) { return vreinterpretq_u64_u8(bytes[column][half]); };
      for (int64_t pair = 0; pair < 2; ++pair) {
        const uint64x2x2_t both = {{eights(2 * pair), eights(2 * pair + 1)}};
        vst2q_u64(reinterpret_cast<uint64_t*>(quad) + 8 * pair + 4 * half, both);
      }
    }
  }
}

// Writes one row's part of its group's runs, vector by vector.
template <RowOrder kOrder>
class RowWriter {
 public:
  RowWriter(const PackedLhs& packed, int64_t row)
      : next_(reinterpret_cast<int8_t*>(packed.data) +
              (kOrder == RowOrder::kPairs ? row / 2 * 2 * packed.stride + row % 2 * 8
                                          : row * packed.stride)) {}

  void skip(int64_t bytes) { next_ += bytes; }

  void put_in_header(int32_t word) {
    const int8x16_t words = vreinterpretq_s8_s32(vdupq_n_s32(word));
    if constexpr (kOrder == RowOrder::kPairs) {
      vst1_s8(next_, vget_low_s8(words));
    } else {
      vst1q_s8(next_, words);
    }
    next_ += kVectorBytes;
  }

  void put(int8x16_t bytes) {
    if constexpr (kOrder == RowOrder::kPlain) {
      vst1q_s8(next_, bytes);
      next_ += kVectorBytes;
    } else {
      put_eight(vget_low_s8(bytes));
      put_eight(vget_high_s8(bytes));
    }
  }

 private:
  void put_eight(int8x8_t bytes) {
    if constexpr (kOrder == RowOrder::kPairs) {
      vst1_s8(next_, bytes);
    } else {
      vst1q_s8(next_, vcombine_s8(vdup_n_s8(0), bytes));
    }
    next_ += kVectorBytes;
  }

  int8_t* next_;
};

template <int kBits, RowOrder kOrder>
void pack_row(const Gemm& gemm, const LowBitLayout& layout, const uint8_t* window,
              const float* block_scales, RowWriter<kOrder> out, int32_t* run_sums) {
  const Scaling scaling = scaling_of(gemm.config.b);
  const int32_t origin = has_short_runs(scaling) ? std::bit_cast<int32_t>(kFloatOrigin) : 0;
  const uint8x16_t flip = vdupq_n_u8(gemm.a.encodings->flip ^ 128);
  const int64_t runs = layout.runs;
  const int64_t run_length = layout.run_length;
  const int64_t segment_length = gemm.a.k;
  const int64_t* segment = gemm.a.segments.data();
  const uint8_t* from = nullptr;
  const uint8_t* segment_end = nullptr;
  for (int64_t run = 0; run < runs; ++run) {
    RowWriter<kOrder> header = out;
    out.skip(header_bytes(kBits, scaling));
    int32x4_t sums = vdupq_n_s32(0);
    for (int64_t k = 0; k < run_length; k += kLowBitStep, from += kLowBitStep) {
      if (from == segment_end) {
        from = window + *segment++;
        segment_end = from + segment_length;
      }
      const int8x16_t low = vreinterpretq_s8_u8(veorq_u8(vld1q_u8(from), flip));
      const int8x16_t high = vreinterpretq_s8_u8(veorq_u8(vld1q_u8(from + kVectorBytes), flip));
      sums = vpadalq_s16(sums, vpadalq_s8(vpaddlq_s8(low), high));
      out.put(low);
      out.put(high);
    }
    const int32_t sum = run_sums[run] = vaddvq_s32(sums);
    // An unsigned field is larger than its weight by half its range.
    int32_t excess = 0;
    for (int shift = 0; shift < 8 - kBits; shift += kBits) {
      excess += 1 << (shift + kBits - 1);
      header.put_in_header(origin - excess * sum);
    }
    if (kBits == 2 && block_scales != nullptr) {
      header.put_in_header(std::bit_cast<int32_t>(block_scales[run]));
    }
  }
}

float32x4_t load_scales(const std::byte* scales, int64_t column, bool are_halves) {
  if (!are_halves) return vld1q_f32(reinterpret_cast<const float*>(scales) + column);
  const uint16x4_t halves = vld1_u16(reinterpret_cast<const uint16_t*>(scales) + column);
  return vcvt_f32_f16(vreinterpret_f16_u16(halves));
}

// Some rows of a block and one panel, on their way from totals to C.
struct Results {
  const Gemm& gemm;
  const Block& block;
  const LowBitLayout& layout;
  IndexRange rows;
  int64_t column;
  const std::byte* panel;
  Totals& totals;

  // Takes off the rows' zero points, and applies the remaining scales and the
  // biases.
  template <Scaling kScaling>
  void make_real(float* out, int64_t stride) const {
    constexpr int64_t kVectors = 4;
    const IntegerEpilogue& epilogue = *gemm.integer_epilogue;
    const std::byte* last_scales = panel + layout.panel_bytes - layout.scale_bytes;
    const bool has_half_scales = gemm.config.b.has_half_scales;
    const int32_t* zero_points = block.a.zero_points + rows.begin;
    const float* row_scales = block.a.scales + rows.begin;
    const int64_t count = rows.size();
    for (int64_t first = 0; first < kColumns; first += 4 * kVectors) {
      float32x4_t scales[kVectors];
      float32x4_t biases[kVectors];
      float32x4_t real_sums[kVectors];
      int32x4_t sums[kVectors];
      KEEL_TILE_FOR(v, kVectors) {
        const int64_t c = first + 4 * v;
        scales[v] = load_scales(last_scales, c, has_half_scales);
        biases[v] = vld1q_f32(epilogue.biases + column + c);
        real_sums[v] = vld1q_f32(reinterpret_cast<const float*>(panel) + c);
        sums[v] = vld1q_s32(epilogue.initial_sums + column + c);
      }
      for (int64_t r = 0; r < count; ++r) {
        const int32_t zero_point = zero_points[r] - 128;
        const float row_scale = row_scales[r];
        float32x4x4_t reals = vld1q_f32_x4(&totals[r][first]);
        KEEL_TILE_FOR(v, kVectors) {
          float32x4_t& real = reals.val[v];
          if constexpr (kScaling == Scaling::kBlocks) {
            real = vfmsq_n_f32(real, real_sums[v], static_cast<float>(zero_point));
            real = vfmaq_n_f32(biases[v], real, row_scale);
          } else {
            if constexpr (kScaling == Scaling::kNone) {
              real = vcvtq_f32_s32(vmlsq_n_s32(vreinterpretq_s32_f32(real), sums[v], zero_point));
            }
            real = vfmaq_f32(biases[v], vmulq_n_f32(real, row_scale), scales[v]);
          }
        }
        KEEL_TILE_FOR(v, kVectors) { vst1q_f32(out + r * stride + first + 4 * v, reals.val[v]); }
      }
    }
  }

  void take_off_weights_zero_points() const {
    const auto* zero_points = reinterpret_cast<const float*>(panel + layout.zero_points_at);
    for (int64_t r = 0; r < rows.size(); ++r) {
      const std::byte* notes = block.a.notes + (rows.begin + r) * gemm.config.lhs_note_bytes;
      const float* block_sums = reinterpret_cast<const float*>(notes) + layout.runs;
      float32x4_t excess[kColumns / 4] = {};
      for (int64_t i = 0; i < layout.blocks; ++i) {
#pragma GCC unroll 8
        for (int64_t c = 0; c < kColumns; c += 4) {
          const float32x4_t factors = vld1q_f32(zero_points + i * kColumns + c);
          excess[c / 4] = vfmaq_n_f32(excess[c / 4], factors, block_sums[i]);
        }
      }
      const float row_scale = block.a.scales[rows.begin + r];
#pragma GCC unroll 8
      for (int64_t c = 0; c < kColumns; c += 4) {
        vst1q_f32(&totals[r][c], vfmsq_n_f32(vld1q_f32(&totals[r][c]), excess[c / 4], row_scale));
      }
    }
  }

  // Adds the addend, clamps, and stores what lies within C. FMIN and FMAX keep
  // a NaN.
  void store(int64_t at, int64_t columns) const {
    const float* addend = gemm.integer_epilogue->addend;
    const float32x4_t min = vdupq_n_f32(gemm.integer_epilogue->activation.min);
    const float32x4_t max = vdupq_n_f32(gemm.integer_epilogue->activation.max);
    for (int64_t r = 0; r < rows.size(); ++r, at += gemm.c_stride) {
      float* row = static_cast<float*>(gemm.c) + at;
      float* out = columns == kColumns ? row : totals[r];
      for (int64_t c = 0; addend != nullptr && c < columns; ++c) totals[r][c] += addend[at + c];
#pragma GCC unroll 8
      for (int64_t c = 0; c < kColumns; c += 4) {
        vst1q_f32(out + c, vminq_f32(vmaxq_f32(vld1q_f32(&totals[r][c]), min), max));
      }
      if (out != row) std::copy_n(out, columns, row);
    }
  }
};

}  // namespace

template <int kBits, WeightOrder kOrder>
void pack_panel(const PanelSource& source, std::byte* panel, int32_t* terms) {
  constexpr int kFields = 8 / kBits;
  const RhsFormat b = source.config.b;
  const LowBitLayout layout(source.config);
  const int64_t columns = source.columns;
  const int64_t column_bytes = b.stride / kFields;
  const uint8_t flip = flip_to_unsigned(b.element);
  const uint8_t highest_flip = flip ^ flip_to_unsigned(kBits == 4 ? DType::kInt4 : DType::kInt2);
  const uint8_t* from = static_cast<const uint8_t*>(source.data) + source.first / kFields;
  std::byte* to = panel + layout.weights_at;
  for (int64_t block = 0; block < layout.blocks; ++block, to += layout.scale_bytes) {
    for (int64_t k = 0; k < b.block_size; k += kLowBitStep, from += kLowBitStep / kFields) {
      for (int64_t first = 0; first < kColumns; first += 4 * kFields, to += kQuadBytes) {
        uint8x16_t bytes[4][2] = {};
        KEEL_TILE_FOR(i, 4 * kFields) {
          if (first + i >= columns) continue;
          insert_field<kBits>(from + (first + i) * column_bytes,
                              i / 4 == kFields - 1 ? highest_flip : flip, i / 4, bytes[i % 4]);
        }
        store_quad<kOrder>(bytes, to);
      }
    }
  }
  pack_block_scales(source, panel, terms);
}

template <int kBits, WeightOrder kOrder>
void unpack_column(const Config& config, const std::byte* matrix, int64_t column, int8_t* weights) {
  constexpr int kQuadColumns = 4 * 8 / kBits;
  const LowBitLayout layout(config);
  const int64_t byte_column = column % 4;
  const int64_t shift = column % kQuadColumns / 4 * kBits;
  const auto* quad = reinterpret_cast<const uint8_t*>(matrix) +
                     column / kColumns * layout.panel_bytes + layout.weights_at +
                     column % kColumns / kQuadColumns * kQuadBytes;
  for (int64_t block = 0; block < layout.blocks; ++block, quad += layout.scale_bytes) {
    for (int64_t step = 0; step < config.b.block_size / kLowBitStep; ++step) {
      for (int64_t k = 0; k < kLowBitStep; ++k) {
        const int64_t at = kOrder == WeightOrder::kFours
                               ? (k / 4 * 4 + byte_column) * 4 + k % 4
                               : (byte_column / 2 * 8 + k / 8 * 2 + byte_column % 2) * 8 + k % 8;
        const int unsigned_fields = quad[at] ^ 0x80;
        *weights++ = static_cast<int8_t>((unsigned_fields >> shift & ((1 << kBits) - 1)) -
                                         (1 << (kBits - 1)));
      }
      quad += layout.step_bytes;
    }
  }
}

template <RowOrder kOrder>
int64_t row_bytes(const Config& config) {
  const LowBitLayout layout(config);
  return (layout.runs * header_bytes(layout.bits, scaling_of(config.b)) +
          config.b.k / kLowBitStep * group_step_bytes(kOrder)) /
         group_rows(kOrder);
}

template <int kBits, RowOrder kOrder>
void pack_rows(const Gemm& gemm, IndexRange rows, const PackedLhs& packed) {
  const LowBitLayout layout(gemm.config);
  for (LineCursor line(gemm.a, rows); line.count() > 0; line.advance()) {
    for (int64_t i = 0; i < line.count(); ++i) {
      const int64_t row = line.row() + i;
      const float* block_scales = gemm.config.b.has_lhs_blocks
                                      ? gemm.a.block_scales + (rows.begin + row) * layout.runs
                                      : nullptr;
      pack_row<kBits>(gemm, layout, line.data<uint8_t>() + i * gemm.a.stride, block_scales,
                      RowWriter<kOrder>(packed, row),
                      reinterpret_cast<int32_t*>(packed.notes + row * gemm.config.lhs_note_bytes));
    }
  }
  note_block_sums(gemm, rows, packed);
}

void finish(const Gemm& gemm, const Block& block, const LowBitLayout& layout, IndexRange rows,
            int64_t column, Totals& totals) {
  const RhsFormat& b = gemm.config.b;
  const IntegerEpilogue& epilogue = *gemm.integer_epilogue;
  const std::byte* panel =
      static_cast<const std::byte*>(gemm.b) + column / kColumns * layout.panel_bytes;
  const Results results{gemm, block, layout, rows, column, panel, totals};
  const int64_t columns = std::min<int64_t>(b.n - column, kColumns);
  const int64_t at = (block.rows.begin + rows.begin) * gemm.c_stride + column;
  const bool is_direct = columns == kColumns && !b.has_zero_points && epilogue.addend == nullptr &&
                         epilogue.activation.is_identity();
  float* out = is_direct ? static_cast<float*>(gemm.c) + at : totals[0];
  const int64_t stride = is_direct ? gemm.c_stride : kColumns;
  switch (scaling_of(b)) {
    case Scaling::kNone: results.make_real<Scaling::kNone>(out, stride); break;
    case Scaling::kLhsBlocks: results.make_real<Scaling::kLhsBlocks>(out, stride); break;
    default: results.make_real<Scaling::kBlocks>(out, stride);
  }
  if (b.has_zero_points) results.take_off_weights_zero_points();
  if (!is_direct) results.store(at, columns);
}

template void pack_panel<4, WeightOrder::kFours>(const PanelSource&, std::byte*, int32_t*);
template void pack_panel<2, WeightOrder::kFours>(const PanelSource&, std::byte*, int32_t*);
template void pack_panel<4, WeightOrder::kEights>(const PanelSource&, std::byte*, int32_t*);
template void pack_panel<2, WeightOrder::kEights>(const PanelSource&, std::byte*, int32_t*);
template void unpack_column<4, WeightOrder::kFours>(const Config&, const std::byte*, int64_t,
                                                    int8_t*);
template void unpack_column<2, WeightOrder::kFours>(const Config&, const std::byte*, int64_t,
                                                    int8_t*);
template void unpack_column<4, WeightOrder::kEights>(const Config&, const std::byte*, int64_t,
                                                     int8_t*);
template void unpack_column<2, WeightOrder::kEights>(const Config&, const std::byte*, int64_t,
                                                     int8_t*);
template int64_t row_bytes<RowOrder::kPlain>(const Config&);
template int64_t row_bytes<RowOrder::kPairs>(const Config&);
template int64_t row_bytes<RowOrder::kAfterZeros>(const Config&);
template void pack_rows<4, RowOrder::kPlain>(const Gemm&, IndexRange, const PackedLhs&);
template void pack_rows<2, RowOrder::kPlain>(const Gemm&, IndexRange, const PackedLhs&);
template void pack_rows<4, RowOrder::kPairs>(const Gemm&, IndexRange, const PackedLhs&);
template void pack_rows<2, RowOrder::kPairs>(const Gemm&, IndexRange, const PackedLhs&);
template void pack_rows<4, RowOrder::kAfterZeros>(const Gemm&, IndexRange, const PackedLhs&);
template void pack_rows<2, RowOrder::kAfterZeros>(const Gemm&, IndexRange, const PackedLhs&);

}  // namespace keel::core::gemm::arm::low_bit
#endif
