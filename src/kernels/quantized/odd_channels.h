#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "src/kernels/gemm/gemm.h"

namespace keel::core::quantized {

// Computes the channels of an 8-bit layer that would overflow its GEMM's epilogue, one by one, so
// that all the others keep their fast path.
class OddChannels {
 public:
  OddChannels() = default;
  // The GEMM of `config` multiplies rows with segments of `segment_length` by input 1 of the node.
  OddChannels(const NodeView& node, const gemm::Config& config, int64_t segment_length,
              std::span<const OddChannel> channels);

  bool empty() const { return channels_.empty(); }

  // Overwrites those within a finished part of C.
  void correct(const gemm::Gemm& gemm, gemm::IndexRange rows, gemm::IndexRange columns) const;

 private:
  std::vector<OddChannel> channels_;
  // Of each channel, less their zero point. Zeros pad each segment to whole vectors.
  std::vector<std::vector<int16_t>> weights_;
  Requantizer range_{};
};

}  // namespace keel::core::quantized
