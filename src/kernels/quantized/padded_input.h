#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "src/kernels/common/scratch_layout.h"
#include "src/kernels/gemm/gemm.h"
#include "subgraph_builder/ops/convolution.h"

namespace keel::core::quantized {

// An image that is one pixel wide is the same in memory as one that is one pixel high.
ConvGeometry along_lines(ConvGeometry geometry);

// The input of a convolution as the A of a GEMM, with a row for each output pixel. The images are
// first quantized and padded, if they need it, so that gathering a window has no special cases.
class PaddedInput {
 public:
  // Whether padding leaves the images of a size that is worth copying.
  static bool accepts(const ConvGeometry& geometry);

  // For int8, uint8, symmetric int16 and float32.
  PaddedInput(const Value& input, const ConvGeometry& geometry, ScratchLayout& scratch);

  // Floats become uint8, unless this is called and the CPU has a way to int8.
  void prefer_int8();

  int64_t rows() const {
    return geometry_.batch * geometry_.height.output * geometry_.width.output;
  }

  int64_t segment_length() const { return segment_length_; }

  // For images that are ready. Those of floats lack their encodings.
  gemm::Lhs as_lhs(const void* images) const;
  // From the call's input 0.
  gemm::Lhs prepare(const KernelCall& call) const;

 private:
  void find_segments();
  Encoding measure(const std::byte* image, ThreadPool* threads) const;
  // Quantizes images of one pixel, several at a time. False where there is no such way.
  bool quantize_as_rows(const KernelCall& call) const;
  void copy_images(const KernelCall& call) const;
  void copy_pixels(const std::byte* input, Encoding encoding, int64_t begin, int64_t end,
                   uint8_t* image) const;

  ConvGeometry geometry_;
  DType type_;
  Encoding encoding_;    // Of floats, only its flip counts.
  int64_t pixel_bytes_;  // These three are of the prepared images.
  int64_t line_bytes_;
  int64_t image_bytes_;
  std::vector<int64_t> segments_;  // These two count elements.
  int64_t segment_length_ = 0;
  bool is_copied_;
  ScratchArray<uint8_t> copies_;
  ScratchArray<Encoding> encodings_;
};

}  // namespace keel::core::quantized
