// The layers without weights: maximum and average pools, and the bilinear resize.
#include <vector>

#include "src/kernels/common/resize_axis.h"
#include "src/kernels/common/window_taps.h"
#include "src/kernels/f32/layer.h"

#ifndef KEEL_F32_RESAMPLING_TYPES
#define KEEL_F32_RESAMPLING_TYPES
namespace keel::core::f32 {

// An output position along one axis of a resize. The offsets count elements.
struct Blend {
  int64_t lower;
  int64_t upper;
  float lower_weight;
  float upper_weight;
};

}  // namespace keel::core::f32
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/kernels/f32/resampling.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "src/kernels/common/lanes-inl.h"
#include "src/kernels/gemm/float_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace keel::core::f32::HWY_NAMESPACE {
namespace {

using ImageRows = f32::ImageRows<Element>;
using LayerCall = f32::LayerCall<Element>;

// The part of a pool's window that is inside the image.
struct Window {
  const Element* first;
  int64_t rows;
  int64_t columns;
  int64_t row_step;
  int64_t column_step;
  int64_t pixel_step;  // To the next window.
};

// NaN if either is.
HWY_INLINE Vector maximum(Vector a, Vector b) {
  if constexpr (HWY_ARCH_ARM_A64) return at_least(a, b);
  // With masks, the choice is part of the instruction for the maximum.
  if constexpr (sizeof(Vector) == 64) return hn::IfThenElse(hn::IsNaN(b), b, at_least(a, b));
  return hn::Or(hn::Max(a, b), hn::VecFromMask(kFloats, hn::IsEitherNaN(a, b)));
}

// The two ways to pool: from the vectors of a window, through a Total, to one vector.
struct Maximum {
  using Total = Vector;

  static HWY_INLINE Total of(Vector one) { return one; }
  static HWY_INLINE Total combine(Total a, Total b) { return maximum(a, b); }
  static HWY_INLINE Vector result(Total total, int64_t /*count*/) { return total; }
};

#ifdef KEEL_FLOAT16_TILES
// A mean fits a float16 where its sum does not.
struct Mean {
  struct Total {
    float32x4_t low;
    float32x4_t high;
  };

  static HWY_INLINE Total of(Vector one) {
    return {vcvt_f32_f16(vget_low_f16(one.raw)), vcvt_high_f32_f16(one.raw)};
  }
  static HWY_INLINE Total combine(Total a, Total b) { return {a.low + b.low, a.high + b.high}; }
  static HWY_INLINE Vector result(Total total, int64_t count) {
    const float share = 1 / static_cast<float>(count);
    return Vector(vcvt_high_f16_f32(vcvt_f16_f32(total.low * share), total.high * share));
  }
};
#else
struct Mean {
  using Total = Vector;

  static HWY_INLINE Total of(Vector one) { return one; }
  static HWY_INLINE Total combine(Total a, Total b) { return a + b; }
  static HWY_INLINE Vector result(Total total, int64_t count) {
    return total * splat(1 / static_cast<float>(count));
  }
};
#endif

// Pools kVectors of channels, or one vector for each of kPixels whose windows are alike.
template <class Pool, int kVectors, int kPixels = 1>
HWY_INLINE void pool_channels(const Window& window, const LayerCall& call, int64_t pixel,
                              int64_t channel) {
  static_assert(kVectors == 1 || kPixels == 1);
  constexpr int kCount = kVectors * kPixels;
  const int64_t step = kPixels > 1 ? window.pixel_step : kLanes;
  const auto pool_row = [&](int64_t y, typename Pool::Total(&row)[kCount]) KEEL_LANES_BODY {
    const Element* from = window.first + y * window.row_step + channel;
    KEEL_UNROLL for (int v = 0; v < kCount; ++v) row[v] = Pool::of(load(from + v * step));
    HWY_UNROLL(1)
    for (int64_t x = 1; x < window.columns; ++x) {
      from += window.column_step;
      KEEL_UNROLL for (int v = 0; v < kCount; ++v) {
        row[v] = Pool::combine(row[v], Pool::of(load(from + v * step)));
      }
    }
  };
  typename Pool::Total totals[kCount];
  pool_row(0, totals);
  for (int64_t y = 1; y < window.rows; ++y) {
    // Summing each row on its own keeps the rounding error of a large window small.
    typename Pool::Total row[kCount];
    pool_row(y, row);
    KEEL_UNROLL for (int v = 0; v < kCount; ++v) totals[v] = Pool::combine(totals[v], row[v]);
  }
  FloatTile<kPixels, kVectors> tile;
  KEEL_UNROLL for (int v = 0; v < kCount; ++v) {
    tile.sums[v % kVectors][v / kVectors] = Pool::result(totals[v], window.rows * window.columns);
  }
  tile.finish(call.epilogue, pixel, channel);
  tile.store(call.output + pixel * window.column_step + channel, window.column_step,
             window.column_step - channel);
}

template <class Pool>
void pool_rows(const ConvGeometry& g, const LayerCall& call) {
  const int64_t channels = g.input_channels;
  constexpr int kPixels = 4;
  const WindowGeometry width = g.width;
  const int64_t stride = width.output > 1 ? width.stride : 0;
  int64_t pixel = 0;
  for (int64_t y = call.rows.begin; y < call.rows.end; ++y) {
    const WindowTaps rows = window_taps(g.height, y);
    const Element* top = call.input[rows.position];
    for (int64_t x = 0; x < width.output; ++x, ++pixel) {
      const int64_t origin = x * width.stride - width.pad_before;
      const int64_t left = std::max<int64_t>(origin, 0);
      const int64_t columns = std::min(origin + width.taps, width.input) - left;
      const Window window{top + left * channels, rows.count, columns,
                          call.input.stride,     channels,   stride * channels};
      // With few channels, the loops over a window would cost more than its elements.
      if (channels <= 2 * kLanes && x + kPixels <= width.output && origin >= 0 &&
          origin + (kPixels - 1) * stride + width.taps <= width.input) {
        for (int64_t c = 0; c < channels; c += kLanes) {
          pool_channels<Pool, 1, kPixels>(window, call, pixel, c);
        }
        x += kPixels - 1;
        pixel += kPixels - 1;
        continue;
      }
      int64_t c = 0;
      if constexpr (sizeof(Vector) == 64) {  // Only AVX-512 has registers for this.
        for (; c + 7 * kLanes < channels; c += 8 * kLanes) {
          pool_channels<Pool, 8>(window, call, pixel, c);
        }
      }
      for (; c + 3 * kLanes < channels; c += 4 * kLanes) {
        pool_channels<Pool, 4>(window, call, pixel, c);
      }
      if (c + kLanes < channels) {
        pool_channels<Pool, 2>(window, call, pixel, c);
        c += 2 * kLanes;
      }
      if (c < channels) pool_channels<Pool, 1>(window, call, pixel, c);
    }
  }
}

void pool(bool takes_maximum, const ConvGeometry& g, const LayerCall& call) {
  (takes_maximum ? pool_rows<Maximum> : pool_rows<Mean>)(g, call);
}

HWY_INLINE Vector mix(const Element* from, const Blend& blend) {
  return hn::MulAdd(load(from + blend.lower), splat(blend.lower_weight),
                    load(from + blend.upper) * splat(blend.upper_weight));
}

// Blends from `channel` on, while kVectors are left. Returns the next channel.
template <int kPixels, int kVectors>
HWY_INLINE int64_t blend_channels(const Element* row, const Blend (&columns)[kPixels],
                                  int64_t channel, int64_t channels, const TileWriter& writer,
                                  int64_t pixel, Element* to) {
  for (; channel + (kVectors - 1) * kLanes < channels; channel += kVectors * kLanes) {
    FloatTile<kPixels, kVectors> tile;
    KEEL_UNROLL for (int i = 0; i < kPixels; ++i) {
      KEEL_UNROLL for (int v = 0; v < kVectors; ++v) {
        tile.sums[v][i] = mix(row + channel + v * kLanes, columns[i]);
      }
    }
    writer.write(tile, pixel, channel, to + channel);
  }
  return channel;
}

template <int kPixels>
HWY_INLINE void blend_pixels(const Element* row, const Blend* columns, int64_t channels,
                             const TileWriter& writer, int64_t pixel, Element* to) {
  Blend blends[kPixels];  // No store can change a copy, so it stays in registers.
  KEEL_UNROLL for (int i = 0; i < kPixels; ++i) blends[i] = columns[i];
  int64_t next = 0;
  if constexpr (HWY_ARCH_ARM_A64) {  // It moves a pair of vectors in one instruction.
    next = blend_channels<kPixels, 2>(row, blends, 0, channels, writer, pixel, to);
  }
  blend_channels<kPixels, 1>(row, blends, next, channels, writer, pixel, to);
}

// Blends two rows of the input into scratch memory, and then the pixels of that.
void resize(const Blend* rows, std::span<const Blend> columns, int64_t channels,
            const LayerCall& call) {
  constexpr int kPixels = 4;
  auto* const blended = reinterpret_cast<Element*>(call.scratch);
  const int64_t width = std::ssize(columns);
  const TileWriter writer{call.epilogue, channels, channels};
  for (int64_t y = call.rows.begin; y < call.rows.end; ++y) {
    const Blend row = rows[y];
    const ImageRows input = call.input;
    HWY_UNROLL(2)
    for (int64_t i = 0; i < input.stride; i += kLanes) {
      hn::StoreU(mix(input.data + i, row), kFloats, blended + i);
    }
    const int64_t first = (y - call.rows.begin) * width;
    Element* const to = call.output + first * channels;
    int64_t x = 0;
    for (; x + kPixels <= width; x += kPixels) {
      blend_pixels<kPixels>(blended, &columns[x], channels, writer, first + x, to + x * channels);
    }
    for (; x < width; ++x) {
      blend_pixels<1>(blended, &columns[x], channels, writer, first + x, to + x * channels);
    }
  }
}

}  // namespace
}  // namespace keel::core::f32::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::core::f32 {
namespace {

using HWY_NAMESPACE::Element;

HWY_EXPORT(pool);
HWY_EXPORT(resize);

std::vector<Blend> blends_along(const WindowGeometry& axis, const ResizeAttributes& attributes,
                                int64_t step) {
  const ResizeAxis mapping(attributes, axis.input, axis.output);
  std::vector<Blend> blends(axis.output);
  for (int64_t i = 0; i < axis.output; ++i) {
    const auto [lower, upper, weight] = mapping.blend(i);
    // Two halves of one pixel give it back exactly, where a weight of 0 would turn infinity to NaN.
    blends[i] = weight == 0 ? Blend{lower * step, lower * step, 0.5F, 0.5F}
                            : Blend{lower * step, upper * step, 1 - weight, weight};
  }
  return blends;
}

}  // namespace

template <>
LayerKernel<Element> pooling_layer(const LayerRequest& request) {
  const bool takes_maximum = request.layer.kind == LayerKind::kMaxPool;
  return {.run =
              [takes_maximum, g = request.layer.geometry](const LayerCall<Element>& call) {
                HWY_DYNAMIC_DISPATCH(pool)(takes_maximum, g, call);
              },
          .name = takes_maximum ? KEEL_LAYER_NAME(Element, "max pool")
                                : KEEL_LAYER_NAME(Element, "average pool")};
}

template <>
LayerKernel<Element> resize_layer(const LayerRequest& request) {
  const Layer& layer = request.layer;
  const int64_t channels = layer.geometry.input_channels;
  auto run = [rows = blends_along(layer.geometry.height, layer.resize, layer.input_row()),
              columns = blends_along(layer.geometry.width, layer.resize, channels),
              channels](const LayerCall<Element>& call) {
    HWY_DYNAMIC_DISPATCH(resize)(rows.data(), columns, channels, call);
  };
  return {.run = std::move(run),
          .name = KEEL_LAYER_NAME(Element, "resize"),
          .scratch_bytes = layer.input_row() * sizeof(Element) + kTailPadding};
}

}  // namespace keel::core::f32
#endif
