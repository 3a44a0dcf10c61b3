#include "src/kernels/quantized/odd_channels.h"

#include "base/arithmetic.h"
#include "base/buffer.h"
#include "src/kernels/gemm/microkernel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/kernels/quantized/odd_channels.cc"
#include <hwy/foreach_target.h>

#include "src/kernels/gemm/integer_vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace keel::core::quantized::HWY_NAMESPACE {
namespace {

// The product of one row of A with weights that have `padded_length` for each segment.
int32_t multiply_row(const gemm::Lhs& a, const uint8_t* row, const int16_t* weights,
                     int64_t padded_length) {
  const Shorts flip = hn::Set(kI16, a.encodings->flip);
  const Shorts zero_point = hn::Set(kI16, a.encodings->zero_point);
  Ints sums = hn::Zero(kI32);
  for (const int64_t segment : a.segments) {
    for (int64_t i = 0; i < a.k; i += 2 * kLanes) {
      const auto bytes = hn::LoadU(hn::Half<decltype(kU8)>(), row + segment + i);
      const Shorts steps = hn::Sub(hn::Xor(hn::PromoteTo(kI16, bytes), flip), zero_point);
      sums = add_pairs(sums, steps, hn::LoadU(kI16, weights + i));
    }
    weights += padded_length;
  }
  return hn::ReduceSum(kI32, sums);
}

}  // namespace
}  // namespace keel::core::quantized::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::core::quantized {
namespace {

HWY_EXPORT(multiply_row);

int64_t padded_length(int64_t segment_length) {
  constexpr int64_t kMostLanes = 32;
  return round_up(segment_length, kMostLanes);
}

}  // namespace

OddChannels::OddChannels(const NodeView& node, const gemm::Config& config, int64_t segment_length,
                         std::span<const OddChannel> channels)
    : channels_(channels.begin(), channels.end()) {
  if (empty()) return;
  range_ = Requantizer::of(node.output(), node.activation());
  const gemm::RhsFormat& b = config.b;
  const int64_t padded = padded_length(segment_length);
  const Buffer scratch(config.padded_k);
  for (const OddChannel& channel : channels_) {
    const gemm::PanelSource source{.config = config,
                                   .data = node.input(1).data,
                                   .first = channel.index * (b.transposed ? b.stride : 1),
                                   .columns = 1,
                                   .scratch = scratch.data()};
    const std::span<const int8_t> column = source.int8_columns(1, 0);
    std::vector<int16_t>& weights = weights_.emplace_back(b.k / segment_length * padded);
    for (int64_t k = 0; k < b.k; ++k) {
      weights[k / segment_length * padded + k % segment_length] =
          static_cast<int16_t>(column[k] - b.int8_zero_point());
    }
  }
}

void OddChannels::correct(const gemm::Gemm& gemm, gemm::IndexRange rows,
                          gemm::IndexRange columns) const {
  const gemm::Lhs& a = gemm.a;
  const auto multiply = HWY_DYNAMIC_DISPATCH(multiply_row);
  for (size_t i = 0; i < channels_.size(); ++i) {
    const auto [column, bias, scale] = channels_[i];
    if (column < columns.begin || column >= columns.end) continue;
    uint8_t* out = static_cast<uint8_t*>(gemm.c) + rows.begin * gemm.c_stride + column;
    for (gemm::LineCursor line(a, rows); line.count() > 0; line.advance()) {
      const uint8_t* row = line.data<uint8_t>() + column / gemm.config.b.n * a.k;
      for (int64_t r = 0; r < line.count(); ++r) {
        const double sum = multiply(a, row + r * a.stride, weights_[i].data(), padded_length(a.k));
        const auto total = static_cast<float>(sum + static_cast<double>(bias));
        out[(line.row() + r) * gemm.c_stride] = static_cast<uint8_t>(range_(total * scale));
      }
    }
  }
}

}  // namespace keel::core::quantized
#endif
