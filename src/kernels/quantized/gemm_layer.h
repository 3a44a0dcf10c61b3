#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "src/kernels/common/scratch_layout.h"
#include "src/kernels/gemm/gemm.h"
#include "src/kernels/quantized/byte_lines.h"
#include "src/kernels/quantized/odd_channels.h"
#include "src/kernels/quantized/output_scaling.h"
#include "src/kernels/quantized/padded_input.h"
#include "src/kernels/quantized/winograd_convolution.h"

namespace keel::core::quantized {

// A convolution or fully connected layer with constant integer weights, as a GEMM: from 8 bits to 8
// bits, from int16 to int16, or from float32 to float32 by way of dynamic quantization.
class GemmLayer {
 public:
  static bool takes(const NodeView& node);

  // With `sibling`, a layer of the same input and K, it takes that one's quantized images.
  GemmLayer(const KernelRequest& node, ScratchLayout& scratch, const GemmLayer* sibling = nullptr);

  // Makes the output that of `sum`, an ADD of the layer's `result` and an addend of its size.
  void add_to_result(const NodeView& sum, ValueId result);

  const char* name() const;
  uint64_t packed_inputs() const {
    return (winograd_ || config_.packs_b ? input_bit(1) : 0) | input_bit(2);
  }
  ParameterSet tunable() const { return tunable_; }
  int64_t channels() const { return config_.b.groups * config_.b.n; }
  int64_t work() const { return config_.work; }

  gemm::Lhs prepare(const KernelCall& call) const { return input_.prepare(call); }
  // From `a` and the call's input 1 to its output. `addend` is null unless there is a sum.
  void run(const KernelCall& call, const gemm::Lhs& a, const std::byte* addend) const {
    multiply(call, std::nullopt, a, input_.rows(), call.output(), addend);
  }
  // Computes `count` rows of a pointwise 8-bit layer in the calling thread.
  void run_rows(const KernelCall& call, size_t thread, const uint8_t* input, int64_t count,
                std::byte* output, const std::byte* addend) const {
    multiply(call, thread, input_.as_lhs(input), count, output, addend);
  }

 private:
  // What follows the GEMM of an 8-bit layer, for a part of C.
  void finish_bytes(const gemm::Gemm& gemm, const std::byte* addend, gemm::IndexRange rows,
                    gemm::IndexRange columns) const;
  // On the pool if there is no `thread`.
  void multiply(const KernelCall& call, std::optional<size_t> thread, const gemm::Lhs& a,
                int64_t rows, std::byte* output, const std::byte* addend) const;

  PaddedInput input_;
  gemm::Config config_;
  OutputScaling scaling_;
  OddChannels odd_channels_;
  std::optional<WinogradConvolution> winograd_;  // Takes the place of the next two.
  Weights packed_;
  ScratchArray<std::byte> scratch_;
  std::vector<int32_t> initial_sums_;
  ParameterSet tunable_ = 0;
  std::optional<Addition> addition_;  // With the result first.
  const LineRoutines* lines_ = line_routines();
};

}  // namespace keel::core::quantized
