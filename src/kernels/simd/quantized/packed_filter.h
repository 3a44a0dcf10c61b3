#pragma once

#include <cstdint>

#include "src/kernels/kernel.h"
#include "src/kernels/simd/quantized/tiles.h"

namespace keel::core::quantized {

// The weights of a product in the layout of the tiles, with a column for each output channel.
class PackedFilter {
 public:
  struct Layout {
    Format format;
    int64_t groups;
    int64_t columns;  // Of one group.
    int64_t depth;
    bool transposed;  // The filter is stored as [depth, columns].
  };

  // For a filter that has a filter_encoding. With kQuads it must be symmetric.
  PackedFilter(const KernelRequest& request, const Value& filter, const Layout& layout);

  const Layout& layout() const { return layout_; }
  int64_t padded_depth() const { return padded_depth_; }
  int64_t padded_columns() const { return padded_columns_; }
  int64_t column_bytes() const { return padded_depth_ * column_element_bytes(layout_.format); }
  // The zero point of the weights as int8.
  int32_t offset() const { return offset_; }

  // Columns are numbered with their padding, one group after another. `column` starts a panel.
  const std::byte* panels(int64_t column) const { return packed_.data() + column * column_bytes(); }
  // What Format calls the terms of the columns; zeros for kPairs.
  const int32_t* terms() const {
    return reinterpret_cast<const int32_t*>(panels(layout_.groups * padded_columns_));
  }

 private:
  void pack(const Value& filter, ThreadPool& threads, std::byte* out) const;
  void read_column(const Value& filter, int64_t channel, int8_t* out) const;

  Layout layout_;
  int64_t padded_depth_;
  int64_t padded_columns_;
  int32_t offset_;
  Weights packed_;
};

}  // namespace keel::core::quantized
