// The tiles of Arm's microkernels for dynamic int4 and int2. A file includes this after
// intrinsics.h and low_bit_operands.h, under the target attribute of its instructions, and supplies
// a Method:
//
//   kWeightOrder, kRowOrder   How its operands are packed.
//   kRows                     The most rows of a tile.
//   kRegisters                How many registers a tile's sums and totals may take.
//   add_step(sums, a, w)      Adds the products of one step to Sums, from the packed rows of each
//                             group and the weights of the first strip.
//
// A vector of sums is for one group of rows and one field of a strip. The strip
// is a quad where the group is one row, and half a quad where it is two.
#pragma once

namespace keel::core::gemm::arm::low_bit {
// Each instruction set needs its own copy of all this.
namespace {  // NOLINT(google-build-namespaces,cert-dcl59-cpp)

// Sum f is that of the products with `fields_up_to(f)`.
template <int kGroups, int kStrips, int kFields>
using Sums = int32x4_t[kGroups][kStrips][kFields];

template <int kFields>
KEEL_TILE_INLINE int8x16_t fields_up_to(int field, int8x16_t bytes) {
  if (field == kFields - 1) return bytes;
  return vandq_s8(bytes, vdupq_n_s8(static_cast<int8_t>((1 << (8 / kFields * (field + 1))) - 1)));
}

template <typename Method, int kBits, Scaling kScaling, int kGroups>
class Tile {
 public:
  static constexpr int kFields = 8 / kBits;
  static constexpr int kGroupRows = group_rows(Method::kRowOrder);
  static constexpr int kPanelStrips = kColumns / (4 * kFields) * kGroupRows;
  static constexpr int kMostSums = Method::kRegisters / (kScaling == Scaling::kNone ? 1 : 2);
  static constexpr int kStrips = std::min(kMostSums / kFields / kGroups, kPanelStrips);

  // For the first `columns` of a panel, and the packed rows at `rows`.
  static HWY_NOINLINE void multiply(const LowBitLayout& layout, const std::byte* panel,
                                    int64_t columns, const std::byte* rows, int64_t stride,
                                    float (*totals)[kColumns]) {
    for (int64_t strip = 0; strip < kPanelStrips && column_of(strip) < columns; strip += kStrips) {
      Tile(layout, panel, strip, rows, stride).run(totals);
    }
  }

 private:
  static constexpr int64_t kStripBytes = kQuadBytes / kGroupRows;
  static constexpr int64_t kStepBytes = kPanelStrips * kStripBytes;
  static constexpr int kStripSums = kStrips * kFields;

  static constexpr int64_t column_of(uint64_t strip, int64_t field = 0) {
    return static_cast<int64_t>(strip / kGroupRows * 4 * kFields + strip % kGroupRows * 2) +
           4 * field;
  }

  KEEL_TILE_INLINE Tile(const LowBitLayout& layout, const std::byte* panel, int64_t strip,
                        const std::byte* rows, int64_t stride)
      : runs_(layout.runs),
        steps_(has_short_runs(kScaling) ? 1 : layout.run_length / kLowBitStep),
        has_half_scales_(kScaling == Scaling::kHalfSteps || layout.scale_bytes == 2 * kColumns),
        column_(column_of(strip)),
        w_(reinterpret_cast<const int8_t*>(panel) + layout.weights_at + strip * kStripBytes),
        to_scales_(column_ * scale_size() - strip * kStripBytes) {
    KEEL_TILE_FOR(g, kGroups) {
      a_[g] = reinterpret_cast<const int8_t*>(rows) + g * kGroupRows * stride;
    }
  }

  KEEL_TILE_INLINE void run(float (*out)[kColumns]) {
    if constexpr (kScaling == Scaling::kNone) {
      sum_run();
    } else {
      int64_t runs = runs_;
#pragma GCC unroll 1
      do {
        sum_run();
        scale_run();
      } while (--runs != 0);
    }
    KEEL_TILE_FOR(i, kGroups * kStripSums) {
      store(out, i / kStripSums, i % kStripSums / kFields, i % kFields);
    }
  }

  KEEL_TILE_INLINE void sum_run() {
    KEEL_TILE_FOR(i, kGroups * kStripSums) {
      const int group = i / kStripSums;
      const int field = i % kFields;
      // Vector units are the scarce ones, so each sum is loaded and none is
      // copied from another.
      sums_[group][i % kStripSums / kFields][field] =
          reinterpret_cast<const volatile int32x4_t*>(a_[group])[std::min(field, kFields - 2)];
    }
    advance_rows(header_bytes(kBits, kScaling));
    int64_t steps = steps_;
#pragma GCC unroll 1
    do {
      Method::add_step(sums_, a_, w_);
      advance_rows(group_step_bytes(Method::kRowOrder));
      w_ += kStepBytes;
    } while (--steps != 0);
  }

  KEEL_TILE_INLINE void advance_rows(int64_t bytes) {
#pragma GCC unroll 8
    for (const int8_t*& rows : a_) rows += bytes;
  }

  KEEL_TILE_INLINE void scale_run() {
    float32x4_t scales[kStripSums] = {};
    if constexpr (kScaling != Scaling::kLhsBlocks) {
      if (has_half_scales_) {
        load_scales<true>(scales);
      } else {
        load_scales<false>(scales);
      }
      w_ += kColumns * scale_size();
    }
    KEEL_TILE_FOR(i, kGroups * kStripSums) {
      const int group = i / kStripSums;
      const int strip = i % kStripSums / kFields;
      const int8_t* header_end = a_[group] - group_step_bytes(Method::kRowOrder);
      const float32x4_t scale = kScaling == Scaling::kLhsBlocks
                                    ? vld1q_f32(reinterpret_cast<const float*>(header_end) - 4)
                                    : scales[i % kStripSums];
      float32x4_t& total = totals_[group][strip][i % kFields];
      total = vfmaq_f32(total, real_sum(sums_[group][strip], i % kFields), scale);
    }
  }

  KEEL_TILE_INLINE int64_t scale_size() const { return has_half_scales_ ? 2 : 4; }

  template <bool kAreHalves>
  KEEL_TILE_INLINE void load_scales(float32x4_t (&scales)[kStripSums]) const {
    const int8_t* first = w_ + to_scales_;
    KEEL_TILE_FOR(i, kStripSums) {
      const int8_t* at = first + column_of(i / kFields, i % kFields) * (kAreHalves ? 2 : 4);
      if constexpr (kGroupRows == 1 && kAreHalves) {
        // Neighbouring fields share a load.
        const float16x8_t both = vreinterpretq_f16_s8(vld1q_s8(at - i % 2 * 8));
        scales[i] = i % 2 == 0 ? vcvt_f32_f16(vget_low_f16(both)) : vcvt_high_f32_f16(both);
      } else if constexpr (kGroupRows == 1) {
        scales[i] = vld1q_f32(reinterpret_cast<const float*>(at));
      } else if constexpr (kAreHalves) {
        const uint32x2_t twice = vld1_dup_u32(reinterpret_cast<const uint32_t*>(at));
        scales[i] = vcvt_f32_f16(vreinterpret_f16_u32(twice));
      } else {
        const float32x2_t pair = vld1_f32(reinterpret_cast<const float*>(at));
        scales[i] = vcombine_f32(pair, pair);
      }
    }
  }

  // These two give the sum of one field, at its place value.
  static KEEL_TILE_INLINE int32x4_t whole_sum(const int32x4_t (&sums)[kFields], int field) {
    return field == 0 ? sums[0] : vsubq_s32(sums[field], sums[field - 1]);
  }
  static KEEL_TILE_INLINE float32x4_t real_sum(const int32x4_t (&sums)[kFields], int field) {
    if constexpr (!has_short_runs(kScaling)) return vcvtq_f32_s32(whole_sum(sums, field));
    const float32x4_t below =
        field == 0 ? vdupq_n_f32(kFloatOrigin) : vreinterpretq_f32_s32(sums[field - 1]);
    return vsubq_f32(vreinterpretq_f32_s32(sums[field]), below);
  }

  KEEL_TILE_INLINE void store(float (*out)[kColumns], int64_t group, int strip, int field) const {
    const int place = kBits * field;
    const float32x4_t total =
        kScaling == Scaling::kNone
            ? vreinterpretq_f32_s32(
                  vshlq_s32(whole_sum(sums_[group][strip], field), vdupq_n_s32(-place)))
            : vmulq_n_f32(totals_[group][strip][field], 1 / static_cast<float>(1 << place));
    const int64_t column = column_ + column_of(strip, field);
    if constexpr (kGroupRows == 1) {
      vst1q_f32(out[group] + column, total);
    } else {
      vst1_f32(out[2 * group] + column, vget_low_f32(total));
      vst1_f32(out[2 * group + 1] + column, vget_high_f32(total));
    }
  }

  const int64_t runs_;
  const int64_t steps_;  // Of a run.
  const bool has_half_scales_;
  const int64_t column_;
  const int8_t* w_;
  const int64_t to_scales_;  // From w_ at the end of a block.
  const int8_t* a_[kGroups];
  Sums<kGroups, kStrips, kFields> sums_;
  float32x4_t totals_[kGroups][kStrips][kFields] = {};
};

// Computes the totals of `groups` groups of rows, in ever lower tiles.
template <typename Method, int kBits, Scaling kScaling, int kGroups>
KEEL_TILE_INLINE void multiply_groups(const LowBitLayout& layout, const std::byte* panel,
                                      int64_t columns, const std::byte* rows, int64_t stride,
                                      int64_t groups, float (*totals)[kColumns]) {
  using Tall = Tile<Method, kBits, kScaling, kGroups>;
  if constexpr (Tall::kStrips > 0) {
    for (; groups >= kGroups; groups -= kGroups) {
      Tall::multiply(layout, panel, columns, rows, stride, totals);
      rows += kGroups * Tall::kGroupRows * stride;
      totals += kGroups * Tall::kGroupRows;
    }
  }
  if constexpr (kGroups > 1) {
    multiply_groups<Method, kBits, kScaling, kGroups / 2>(layout, panel, columns, rows, stride,
                                                          groups, totals);
  }
}

template <typename Method, int kBits, Scaling kScaling>
void multiply_panels(const Gemm& gemm, const Block& block) {
  constexpr int kGroupRows = group_rows(Method::kRowOrder);
  static_assert(Method::kRows <= kMostRows);
  const LowBitLayout layout(gemm.config);
  Totals totals = {};
  for (int64_t column = block.columns.begin; column < block.columns.end; column += kColumns) {
    const std::byte* panel =
        static_cast<const std::byte*>(gemm.b) + column / kColumns * layout.panel_bytes;
    for (int64_t row = 0; row < block.a.count; row += Method::kRows) {
      const IndexRange rows{row, std::min(row + Method::kRows, block.a.count)};
      multiply_groups<Method, kBits, kScaling, Method::kRows / kGroupRows>(
          layout, panel, block.columns.end - column, block.a.data + row * block.a.stride,
          block.a.stride, (rows.size() + kGroupRows - 1) / kGroupRows, totals);
      finish(gemm, block, layout, rows, column, totals);
    }
  }
}

template <typename Method, int kBits>
void multiply_block(const Gemm& gemm, const Block& block) {
  using enum Scaling;
  switch (scaling_of(gemm.config.b)) {
    case kNone: return multiply_panels<Method, kBits, kNone>(gemm, block);
    case kBlocks: return multiply_panels<Method, kBits, kBlocks>(gemm, block);
    case kHalfSteps: return multiply_panels<Method, kBits, kHalfSteps>(gemm, block);
    case kLhsBlocks:
      if constexpr (kBits == 2) multiply_panels<Method, kBits, kLhsBlocks>(gemm, block);
  }
}

template <typename Method, int kBits>
constexpr Microkernel microkernel(const char* name, Features needs) {
  constexpr bool kHasFours = Method::kWeightOrder == WeightOrder::kFours;
  return {.name = name,
          .types = type_set(GemmType::kDynamicLowBit),
          .needs = needs,
          .mr = Method::kRows,
          .nr = kColumns,
          .kr = kLowBitStep,
          .lhs = {row_bytes<Method::kRowOrder>, pack_rows<kBits, Method::kRowOrder>,
                  low_bit_note_bytes},
          .rhs = {.name = kHasFours ? "Arm low-bit fours" : "Arm low-bit eights",
                  .panel_bytes = low_bit_panel_bytes,
                  .pack = pack_panel<kBits, Method::kWeightOrder>,
                  .unpack = unpack_column<kBits, Method::kWeightOrder>},
          .run = multiply_block<Method, kBits>,
          .accepts = accepts<kBits>,
          .max_preferred_m = Method::kRows == 1 ? 1 : 0,
          .lhs_origin = 128};
}

}  // namespace
}  // namespace keel::core::gemm::arm::low_bit
