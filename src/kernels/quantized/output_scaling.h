#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "src/kernels/gemm/gemm.h"

namespace keel::core::quantized {

// From the integer sums of a node's GEMM to its output: all that an IntegerEpilogue points to but
// the initial sums.
class OutputScaling {
 public:
  // The type of the GEMM for the node's input 0 and output, if their encodings and its bias suit
  // one.
  static std::optional<gemm::GemmType> type_for(const NodeView& node);

  // Input 1 of the node is the B, and input 2 any bias.
  OutputScaling(const NodeView& node, const gemm::RhsFormat& format);

  // These three are for kInt8. The first two go into the initial sums.
  uint8_t input_zero_point() const { return input_zero_point_; }
  std::span<const int32_t> integer_biases() const { return integer_biases_; }
  std::span<const OddChannel> odd_channels() const { return odd_channels_; }

  // For floats, in place of the node's own.
  void set_activation(Clamp activation) { activation_ = activation; }

  gemm::IntegerEpilogue epilogue(const int32_t* initial_sums, const float* addend = nullptr) const {
    return {.initial_sums = initial_sums,
            .scales = scales_.data(),
            .range = range_,
            .biases = biases_.data(),
            .addend = addend,
            .activation = activation_,
            .wide_scales = wide_scales_.data(),
            .wide_biases = wide_biases_.data(),
            .wide_range = wide_range_};
  }

 private:
  void scale_to_bytes(const NodeView& node, int64_t k);
  void scale_to_int16(const NodeView& node);
  void scale_to_floats(const NodeView& node, gemm::GemmType type);

  uint8_t input_zero_point_ = 0;
  std::vector<int32_t> integer_biases_;
  std::vector<OddChannel> odd_channels_;
  std::vector<float> scales_;
  std::vector<float> biases_;
  std::vector<double> wide_scales_;
  std::vector<double> wide_biases_;
  ByteRange range_;
  Clamp activation_;
  Requantizer wide_range_{};
};

}  // namespace keel::core::quantized
