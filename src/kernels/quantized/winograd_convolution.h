#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "src/kernels/common/scratch_layout.h"
#include "src/kernels/gemm/gemm.h"
#include "src/kernels/quantized/winograd_tiles.h"

namespace keel::core::quantized {

// A 3x3 convolution of bytes by Winograd's F(4x4, 3x3), with a quarter of the multiplications. The
// transforms are scaled to whole numbers that fit an int16, so the sums are exactly the GEMM's.
// docs/internals/kernels.md has the arithmetic.
class WinogradConvolution {
 public:
  // Whether it can compute the node, whose GEMM would have this B.
  static bool can_compute(const KernelRequest& node, const gemm::RhsFormat& format);
  // Whether it should, if it can.
  static bool is_preferred(const KernelRequest& node);

  WinogradConvolution(const KernelRequest& node, const gemm::RhsFormat& format,
                      ScratchLayout& scratch);

  const std::byte* weights() const { return weights_.data(); }
  // As gemm::initial_sums.
  std::vector<int32_t> initial_sums(uint8_t zero_point, std::span<const int32_t> biases) const;

  // In place of gemm::multiply, for a GEMM whose A is padded images and whose B is weights().
  void multiply(const gemm::Gemm& gemm, const KernelCall& call) const;

 private:
  int64_t padded_columns() const { return round_up(format_.n, routines_->panel_columns / 2); }
  int64_t column_weights() const { return kPositions * round_up(channels_, 2); }
  int64_t sums_offset() const { return padded_columns() * column_weights() * sizeof(int16_t); }

  void transform_filter(const Value& filter, int64_t column, std::byte* packed) const;
  void run_block(const gemm::Gemm& gemm, const KernelCall& call, size_t thread, int64_t index,
                 gemm::IndexRange panels) const;

  const TileRoutines* routines_ = tile_routines();
  gemm::RhsFormat format_;
  int64_t channels_;
  int64_t tiles_down_;
  int64_t tiles_across_;
  int64_t tiles_;  // Of all images.
  int64_t blocks_;
  Weights weights_;  // The panels, and then the sum of each column's weights.
  ScratchArray<int16_t> inputs_;
  ScratchArray<int32_t> sums_;
};

}  // namespace keel::core::quantized
