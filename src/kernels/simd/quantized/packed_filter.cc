#include "src/kernels/simd/quantized/packed_filter.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "weights/base/arithmetic.h"

namespace keel::core::quantized {
namespace {

// Puts side by side the next kTogether weights of each column, until the depth is used up.
template <typename Packed, int kTogether>
void interleave(const int8_t* columns, int64_t count, int64_t depth, int32_t offset,
                std::byte* panel) {
  auto* out = reinterpret_cast<Packed*>(panel);
  for (int64_t k = 0; k < depth; k += kTogether) {
#pragma GCC unroll 8
    for (int64_t c = 0; c < count; ++c, out += kTogether) {
      const int8_t* from = columns + c * depth + k;
      if constexpr (sizeof(Packed) == 1) {
        std::memcpy(out, from, kTogether);
      } else {
        for (int i = 0; i < kTogether; ++i) out[i] = static_cast<Packed>(from[i] - offset);
      }
    }
  }
}

// The terms of the columns are their products with a row of zeros if crossed, or else of ones.
class TermFinder {
 public:
  TermFinder(Format format, int64_t depth, int32_t offset)
      : format_(format),
        row_(depth, static_cast<int16_t>(format == Format::kCrossed ? -offset : 0x0101)) {}

  void find(const std::byte* panel, int64_t count, int32_t* terms) {
    std::fill_n(terms, count, 0);
    if (format_ == Format::kPairs) return;
    const auto depth = static_cast<int64_t>(row_.size());
    int32_t row_term = 0;
    tile_routines()->multiply(
        format_,
        {.data = reinterpret_cast<std::byte*>(row_.data()), .count = 1, .terms = &row_term},
        {.panels = panel, .count = count, .steps = depth / depth_step(format_), .initial = terms},
        {.kind = Sink::Kind::kSums, .data = terms});
  }

 private:
  Format format_;
  std::vector<int16_t> row_;
};

}  // namespace

PackedFilter::PackedFilter(const KernelRequest& request, const Value& filter, const Layout& layout)
    : layout_(layout),
      padded_depth_(round_up(layout.depth, depth_step(layout.format))),
      padded_columns_(round_up(layout.columns, tile_routines()->lanes)),
      offset_(filter_encoding(filter)->zero_point - 128) {
  const Digest key = digest_of("quantized panels", fingerprint(filter), tile_routines()->lanes,
                               layout.format, layout.groups, layout.depth, layout.transposed);
  const size_t bytes = layout.groups * padded_columns_ * (column_bytes() + sizeof(int32_t));
  packed_ =
      request.weights.find_or_create(key, WeightCache::Kind::kPacked, bytes,
                                     [&](std::byte* out) { pack(filter, request.threads, out); });
}

void PackedFilter::read_column(const Value& filter, int64_t channel, int8_t* out) const {
  const int64_t depth = layout_.depth;
  const int64_t first = layout_.transposed ? channel : channel * depth;
  const int64_t stride = layout_.transposed ? layout_.columns : 1;
  const auto* stored = filter.as<uint8_t>();
  if (filter.type == DType::kInt8 && stride == 1) {
    std::memcpy(out, stored + first, depth);
  } else if (filter.type == DType::kInt4) {
    for (int64_t k = 0, i = first; k < depth; ++k, i += stride) {
      out[k] = static_cast<int8_t>(((stored[i / 2] >> (i % 2 * 4) & 15) ^ 8) - 8);
    }
  } else {
    const int flip = filter.type == DType::kUint8 ? 128 : 0;
    for (int64_t k = 0; k < depth; ++k) {
      out[k] = static_cast<int8_t>(stored[first + k * stride] ^ flip);
    }
  }
}

void PackedFilter::pack(const Value& filter, ThreadPool& threads, std::byte* out) const {
  const int64_t width = 2 * tile_routines()->lanes;
  const int64_t group_panels = ceil_div(padded_columns_, width);
  auto* terms = reinterpret_cast<int32_t*>(out + layout_.groups * padded_columns_ * column_bytes());
  const auto arrange = layout_.format == Format::kPairs     ? interleave<int16_t, 2>
                       : layout_.format == Format::kCrossed ? interleave<int8_t, 2>
                                                            : interleave<int8_t, 4>;
  const auto pack_panels = [&](int64_t begin, int64_t end, size_t /*thread*/) {
    std::vector<int8_t> columns(width * padded_depth_);
    TermFinder finder(layout_.format, padded_depth_, offset_);
    for (int64_t panel = begin; panel < end; ++panel) {
      const int64_t group = panel / group_panels;
      const int64_t first = panel % group_panels * width;
      std::ranges::fill(columns, static_cast<int8_t>(offset_));
      for (int64_t c = 0; c < std::min(width, layout_.columns - first); ++c) {
        read_column(filter, group * layout_.columns + first + c, &columns[c * padded_depth_]);
      }
      const int64_t count = std::min(width, padded_columns_ - first);
      const int64_t column = group * padded_columns_ + first;
      arrange(columns.data(), count, padded_depth_, offset_, out + column * column_bytes());
      finder.find(out + column * column_bytes(), count, terms + column);
    }
  };
  threads.parallel_for(layout_.groups * group_panels, width * padded_depth_, pack_panels);
}

}  // namespace keel::core::quantized
