// What the microkernels of GemmType::kDynamicLowBit share, whose weights keep their four or two
// bits. Each has its own order for the weights, but all lay out the rest of a panel alike.
#pragma once

#include <cstddef>
#include <cstdint>

#include "src/kernels/gemm/microkernel.h"

namespace keel::core::gemm {

// The kr of these microkernels. It divides the size of every block.
inline constexpr int64_t kLowBitStep = 32;
static_assert(kLhsBlockSize == kLowBitStep);

// A panel holds, with the columns side by side in each part:
//   the sum of the column's weights times their scales, as a float;
//   if B has zero points, for each block the zero point times the scale, as a float;
//   for each block, its steps of weights and then its scales, as float16 or float32.
//
// A run is a part of K that is summed in integers: a block of B, or of A if that has blocks. The
// notes of a packed row begin with the int32 sum of each run, of bytes as int8. If B has zero
// points, the floats that those multiply follow: for each block, the row's sum less its zero point.
struct LowBitLayout {
  explicit LowBitLayout(const Config& config);

  int64_t bits;
  int64_t blocks;
  int64_t run_length;
  int64_t runs;
  // In bytes, for all the columns of a panel.
  int64_t step_bytes;
  int64_t scale_bytes;
  int64_t zero_points_at;
  int64_t weights_at;
  int64_t panel_bytes;
};

// What multiplies the integer sum of a run. The last two have runs of one step.
enum class Scaling : uint8_t {
  kNone,       // There is one run, which stays an integer.
  kBlocks,     // The scale of B's block,
  kHalfSteps,  // the same where that is known to be a float16,
  kLhsBlocks,  // or the scale of A's block.
};

inline Scaling scaling_of(const RhsFormat& b) {
  if (b.has_lhs_blocks) return Scaling::kLhsBlocks;
  if (b.block_size == b.k) return Scaling::kNone;
  return b.block_size == kLowBitStep && b.has_half_scales ? Scaling::kHalfSteps : Scaling::kBlocks;
}

// Whether B has so many bits, in blocks of whole steps that are at most `longest_block` long.
bool has_low_bit_steps(const RhsFormat& b, int64_t bits, int64_t longest_block);

// The bits to flip in each stored byte, so that its weights count up from their least value.
constexpr uint8_t flip_to_unsigned(DType element) {
  return element == DType::kInt4 ? 0x88 : element == DType::kInt2 ? 0xAA : 0;
}

int64_t low_bit_panel_bytes(const Config& config);
int64_t low_bit_note_bytes(const Config& config);

// Writes all of a panel but the weights. A column's term is the sum of its weights.
void pack_block_scales(const PanelSource& source, std::byte* panel, int32_t* terms);

// Multiplies a column's K `weights`, as RhsLayout::unpack gives them, by their scales. B must have
// no zero points.
void dequantize_low_bit_column(const Config& config, const std::byte* matrix, int64_t column,
                               const int8_t* weights, float* reals);

// Completes the notes of rows whose runs have been summed.
void note_block_sums(const Gemm& gemm, IndexRange rows, const PackedLhs& packed);

}  // namespace keel::core::gemm
