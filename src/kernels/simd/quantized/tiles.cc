#include "src/kernels/simd/quantized/tiles.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/kernels/simd/quantized/tiles.cc"
#include <hwy/foreach_target.h>

#include "src/kernels/simd/quantized/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace keel::core::quantized::HWY_NAMESPACE {
namespace {
#if KEEL_QUANTIZED_TARGET

// With 16 registers, eight sums leave room for the operands of a crossed step and no more.
constexpr int kTileRows = HWY_TARGET == HWY_AVX2 ? 4 : 8;
// The first tile to visit a panel is the one that waits for memory.
constexpr int64_t kPrefetchBytes = 1024;

// The sums of kRows rows with kVectors vectors of columns, in registers.
template <Format kFormat, int kRows, int kVectors>
class Tile {
 public:
  HWY_INLINE Tile(const Rows& rows, int64_t row, const Columns& columns, int64_t column)
      : rows_(rows), columns_(columns), row_(row), column_(column) {}

  HWY_INLINE void run(const Sink& sink, const Narrower& narrow) {
    start(sink.kind);
    accumulate();
    if (sink.kind == Sink::Kind::kBytes) {
      store_bytes(sink, narrow);
    } else if (sink.kind == Sink::Kind::kFloats) {
      store_floats(sink);
    } else {
      store_sums(sink);
    }
  }

 private:
  static constexpr int kSums = kRows * kVectors;

  HWY_INLINE void start(Sink::Kind kind) {
    HWY_UNROLL(16)
    for (int i = 0; i < kSums; ++i) {
      sums_[i] = hn::LoadU(kI32, columns_.initial + column_ + i % kVectors * kLanes);
      if (kFormat == Format::kCrossed) {
        sums_[i] = hn::Sub(sums_[i], hn::Set(kI32, rows_.terms[row_ + i / kVectors]));
      } else if (kFormat == Format::kQuads && kind == Sink::Kind::kFloats) {
        sums_[i] = hn::Mul(sums_[i], hn::Set(kI32, rows_.terms[row_ + i / kVectors]));
      }
    }
  }

  HWY_INLINE void accumulate() {
    constexpr int64_t kRowStep = depth_step(kFormat) * row_element_bytes(kFormat);
    constexpr int64_t kPanelStep = kVectors * kVectorBytes;
    const int64_t stride = rows_.stride;
    const std::byte* a = rows_.data + row_ * stride + columns_.first_step * kRowStep;
    const std::byte* w =
        columns_.panels + column_ * columns_.column_bytes + columns_.first_step * kPanelStep;
    const std::byte* end = w + columns_.steps * kPanelStep;
    HWY_UNROLL(1)
    do {
      if (kFormat != Format::kPairs) __builtin_prefetch(w + kPrefetchBytes);
      step(a, stride, w);
      a += kRowStep;
      w += kPanelStep;
    } while (w != end);
  }

  HWY_INLINE void step(const std::byte* a, int64_t stride, const std::byte* w) {
    const auto* bytes = reinterpret_cast<const int8_t*>(w);
    if constexpr (kFormat == Format::kCrossed) {
      const hn::Half<decltype(kI8)> half;
      Shorts pairs[2 * kVectors];
      HWY_UNROLL(4)
      for (int i = 0; i < 2 * kVectors; ++i) {
        pairs[i] = hn::PromoteTo(kI16, hn::Load(half, bytes + i * 2 * kLanes));
      }
      HWY_UNROLL(16)
      for (int i = 0; i < kSums; ++i) {
        const std::byte* row = a + i / kVectors * stride;
        sums_[i] =
            add_pairs(sums_[i], hn::Add(broadcast_word(kI16, row), pairs[kVectors + i % kVectors]),
                      hn::Add(broadcast_word(kI16, row + 4), pairs[i % kVectors]));
      }
    } else {
      HWY_UNROLL(16)
      for (int i = 0; i < kSums; ++i) {
        const Bytes words = broadcast_word(kU8, a + i / kVectors * stride);
        const auto weights = hn::Load(kI8, bytes + i % kVectors * kVectorBytes);
        if constexpr (kFormat == Format::kQuads) {
          sums_[i] = hn::SumOfMulQuadAccumulate(kI32, words, weights, sums_[i]);
        } else {
          sums_[i] = add_pairs(sums_[i], hn::BitCast(kI16, words), hn::BitCast(kI16, weights));
        }
      }
    }
  }

  // Stores the kCount rows that `bytes` holds, of which row `first` of the tile is the first.
  template <int kCount, typename Vector>
  HWY_INLINE void store_rows(Vector bytes, int first, uint8_t* out, int64_t stride, int64_t count) {
    const hn::DFromV<Vector> tag;
    if constexpr (kCount == 1) {
      if (first < kRows) store_up_to(bytes, tag, out + first * stride, count);
    } else {
      const hn::Half<decltype(tag)> half;
      store_rows<kCount / 2>(hn::LowerHalf(half, bytes), first, out, stride, count);
      store_rows<kCount / 2>(hn::UpperHalf(half, bytes), first + kCount / 2, out, stride, count);
    }
  }

  HWY_INLINE void store_bytes(const Sink& sink, const Narrower& narrow) {
    const int64_t stride = sink.stride;
    const int64_t count = columns_.count - column_;
    uint8_t* out = static_cast<uint8_t*>(sink.data) + row_ * stride + column_;
    HWY_UNROLL(16)
    for (int i = 0; i < kSums; ++i) {
      sums_[i] =
          scale_sums(sums_[i], hn::LoadU(kF32, columns_.scales + column_ + i % kVectors * kLanes));
    }
    HWY_UNROLL(4)
    for (int i = 0; i < kSums; i += 4) {
      const Bytes bytes = narrow.in_order(sums_[i], sums_[(i + 1) % kSums], sums_[(i + 2) % kSums],
                                          sums_[(i + 3) % kSums]);
      store_rows<4 / kVectors>(bytes, i / kVectors, out, stride, count);
    }
  }

  // Deep sums are the rule here, so this goes through memory and stays small.
  HWY_INLINE void store_floats(const Sink& sink) {
    HWY_ALIGN int32_t sums[kSums * kLanes];
    HWY_UNROLL(16)
    for (int i = 0; i < kSums; ++i) hn::Store(sums_[i], kI32, sums + i * kLanes);
    const Floats min = hn::Set(kF32, sink.activation.min);
    const Floats max = hn::Set(kF32, sink.activation.max);
    const int64_t stride = sink.stride;
    const float* row_scales = rows_.scales + row_;
    const float* addend = sink.addend;
    auto* out = static_cast<float*>(sink.data);
    HWY_UNROLL(1)
    for (int v = 0; v < kVectors; ++v) {
      const int64_t column = column_ + v * kLanes;
      const int64_t count = columns_.count - column;
      const Floats scales = hn::LoadU(kF32, columns_.scales + column);
      const Floats biases = hn::LoadU(kF32, columns_.biases + column);
      HWY_UNROLL(1)
      for (int64_t r = 0, at = row_ * stride + column; r < kRows; ++r, at += stride) {
        const Floats sum = hn::ConvertTo(kF32, hn::Load(kI32, sums + (r * kVectors + v) * kLanes));
        Floats real = hn::MulAdd(hn::Mul(sum, hn::Set(kF32, row_scales[r])), scales, biases);
        if (addend != nullptr) real = hn::Add(real, hn::LoadU(kF32, addend + at));
        // In this order x86 keeps a NaN.
        store_up_to(hn::Min(max, hn::Max(min, real)), kF32, out + at, count);
      }
    }
  }

  HWY_INLINE void store_sums(const Sink& sink) {
    const int64_t stride = sink.stride;
    int32_t* out = static_cast<int32_t*>(sink.data) + row_ * stride + column_;
    HWY_UNROLL(16)
    for (int i = 0; i < kSums; ++i) {
      hn::StoreU(sums_[i], kI32, out + i / kVectors * stride + i % kVectors * kLanes);
    }
  }

  const Rows& rows_;
  const Columns& columns_;
  int64_t row_;
  int64_t column_;
  Ints sums_[kSums];
};

// Multiplies the rows from `row` on with one panel, in ever lower tiles.
template <Format kFormat, int kRows, int kVectors>
HWY_NOINLINE void multiply_panel(const Rows& HWY_RESTRICT rows, int64_t row,
                                 const Columns& HWY_RESTRICT columns, int64_t column,
                                 const Sink& HWY_RESTRICT sink) {
  const Narrower narrow(sink.range);
  for (; row + kRows <= rows.count; row += kRows) {
    Tile<kFormat, kRows, kVectors>(rows, row, columns, column).run(sink, narrow);
  }
  if constexpr (kRows > 1) {
    if (row == rows.count) return;
    multiply_panel<kFormat, kRows / 2, kVectors>(rows, row, columns, column, sink);
  }
}

template <Format kFormat>
void multiply_panels(const Rows& rows, const Columns& columns, const Sink& sink) {
  const bool one_row = rows.count == 1;
  const auto wide = one_row ? multiply_panel<kFormat, 1, 2> : multiply_panel<kFormat, kTileRows, 2>;
  const auto narrow = one_row ? multiply_panel<kFormat, 1, 1> : multiply_panel<kFormat, 8, 1>;
  for (int64_t column = 0; column < columns.count; column += 2 * kLanes) {
    (columns.count - column > kLanes ? wide : narrow)(rows, 0, columns, column, sink);
  }
}

void multiply(Format format, const Rows& rows, const Columns& columns, const Sink& sink) {
  if (format == Format::kPairs) {
    multiply_panels<Format::kPairs>(rows, columns, sink);
  } else {
    multiply_panels<kHasDotProducts ? Format::kQuads : Format::kCrossed>(rows, columns, sink);
  }
}

constexpr TileRoutines kRoutines{kLanes, kTileRows, kHasDotProducts, multiply};
const TileRoutines* routines() { return &kRoutines; }
#else
const TileRoutines* routines() { return nullptr; }
#endif

}  // namespace
}  // namespace keel::core::quantized::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::core::quantized {

HWY_EXPORT(routines);
const TileRoutines* tile_routines() { return HWY_DYNAMIC_DISPATCH(routines)(); }

}  // namespace keel::core::quantized
#endif
