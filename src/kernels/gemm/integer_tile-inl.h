// What integer microkernels share: ways to pack A, and a tile of sums from its start to its store.
// Highway includes it once for each target.
#if defined(KEEL_GEMM_INTEGER_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KEEL_GEMM_INTEGER_TILE_INL_H
#undef KEEL_GEMM_INTEGER_TILE_INL_H
#else
#define KEEL_GEMM_INTEGER_TILE_INL_H
#endif

#include <optional>

#include "src/kernels/gemm/highway_microkernels.h"
#include "src/kernels/gemm/integer_vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace keel::core::gemm::HWY_NAMESPACE {

using namespace quantized::HWY_NAMESPACE;
using quantized::Encoding;

template <int64_t kElementBytes>
int64_t padded_row_bytes(const Config& config) {
  return kElementBytes * config.padded_k;
}

template <int64_t kElementBytes>
int64_t padded_panel_bytes(const Config& config) {
  return kElementBytes * config.padded_k * config.panel_columns;
}

// Joins the segments of each row. `convert(from, to, encoding)` writes kStep of `To`. What
// it writes past the end of a segment is overwritten by the next one.
template <typename From, typename To, int64_t kStep = kVectorBytes / sizeof(To), typename Convert>
HWY_INLINE void gather_rows(const Gemm& gemm, IndexRange rows, std::byte* data, int64_t row_bytes,
                            const Convert& convert) {
  const int64_t stride = row_bytes / static_cast<int64_t>(sizeof(To));
  const int64_t step = gemm.a.stride;
  const int64_t length = gemm.a.k;
  const std::span<const int64_t> segments = gemm.a.segments;
  for (LineCursor line(gemm.a, rows); line.count() > 0; line.advance()) {
    const Encoding encoding =
        gemm.a.encodings[has_image_encodings(gemm.config.b.type) ? line.image() : 0];
    const From* window = line.data<From>();
    int64_t count = line.count();
    To* out = reinterpret_cast<To*>(data) + line.row() * stride;
    if (segments.size() == 1 && length == step && length == stride) {
      const From* in = window + segments[0];
      for (int64_t i = 0; i < count * length; i += kStep) convert(in + i, out + i, encoding);
      continue;
    }
    for (; count > 0; --count, window += step, out += stride) {
      To* to = out;
      for (const int64_t segment : segments) {
        convert(window + segment, to, encoding);
        HWY_UNROLL(1)
        for (int64_t i = kStep; i < length; i += kStep) {
          convert(window + segment + i, to + i, encoding);
        }
        to += length;
      }
    }
  }
}

// As uint8 with their zero points, from byte `offset` of each packed row on.
inline void gather_bytes(const Gemm& gemm, IndexRange rows, const PackedLhs& packed,
                         int64_t offset) {
  const auto gather = [&]<typename Tag>(Tag tag) KEEL_INLINE_LAMBDA {
    const auto flip = hn::Set(tag, gemm.a.encodings->flip);
    gather_rows<uint8_t, uint8_t, Tag().MaxBytes()>(
        gemm, rows, packed.data + offset, packed.stride,
        [flip, tag](const uint8_t* from, uint8_t* to, Encoding)
            KEEL_INLINE_LAMBDA { hn::StoreU(hn::Xor(hn::LoadU(tag, from), flip), tag, to); });
  };
  // A vector as long as a cache line straddles two wherever a short segment begins.
  if constexpr (kVectorBytes == 64) {
    if (gemm.a.segments.size() > 1 && gemm.a.k <= 32) return gather(hn::Half<decltype(kU8)>());
  }
  gather(kU8);
}

// From bytes to int16, less their zero points and `offset`.
inline void gather_widened(const Gemm& gemm, IndexRange rows, const PackedLhs& packed,
                           int32_t offset) {
  const Shorts flip = hn::Set(kI16, gemm.a.encodings->flip);
  const auto widen = [flip, offset](const uint8_t* from, int16_t* to,
                                    Encoding encoding) KEEL_INLINE_LAMBDA {
    const Shorts widened = hn::PromoteTo(kI16, hn::LoadU(hn::Half<decltype(kU8)>(), from));
    const Shorts zero = hn::Set(kI16, static_cast<int16_t>(encoding.zero_point + offset));
    hn::StoreU(hn::Sub(hn::Xor(widened, flip), zero), kI16, to);
  };
  gather_rows<uint8_t, int16_t>(gemm, rows, packed.data, packed.stride, widen);
}

inline constexpr bool kHas32Registers = !HWY_ARCH_X86 || HWY_TARGET <= HWY_AVX3;
// With 16 registers, eight sums leave room for the operands of Winograd's step and no more.
inline constexpr int kTileRows = kHas32Registers ? 8 : 4;
// The last panel may have just one vector of columns. A panel has the pairs or quads of all its
// columns side by side, for one step of K after another.
inline constexpr int64_t kPanelColumns = 2 * kLanes;

inline constexpr int64_t kCacheLine = 64;

HWY_INLINE void prefetch_to_l2(const void* address) { __builtin_prefetch(address, 0, 2); }

// A block's part of B, and of the epilogue's arrays.
struct Columns {
  const std::byte* panels;
  int64_t column_bytes;
  int64_t count;
  int64_t first_k;  // The part of the padded K to sum over.
  int64_t k;
  const int32_t* initial;
  const float* scales;
  const float* biases;
};

// A block's part of C.
struct Sink {
  enum class Kind : uint8_t { kSums, kBytes, kFloats };

  Kind kind;
  void* data;
  int64_t stride;
  quantized::ByteRange range;
  Clamp activation;
  const float* addend;
};

HWY_INLINE Columns columns_of(const Gemm& gemm, const Block& block, int64_t column_bytes) {
  const IntegerEpilogue& epilogue = *gemm.integer_epilogue;
  const int64_t column = block.columns.begin;
  const auto from_column = [&](const float* array) {
    return array != nullptr ? array + column : array;
  };
  return {.panels = static_cast<const std::byte*>(gemm.b) + column * column_bytes,
          .column_bytes = column_bytes,
          .count = block.columns.size(),
          .k = gemm.config.padded_k,
          .initial = epilogue.initial_sums + column,
          .scales = from_column(epilogue.scales),
          .biases = from_column(epilogue.biases)};
}

HWY_INLINE Sink sink_of(const Gemm& gemm, const Block& block) {
  const IntegerEpilogue& epilogue = *gemm.integer_epilogue;
  const int64_t first = block.rows.begin * gemm.c_stride + block.columns.begin;
  if (gemm.config.b.type == GemmType::kInt8) {
    return {Sink::Kind::kBytes, static_cast<uint8_t*>(gemm.c) + first, gemm.c_stride,
            epilogue.range};
  }
  return {.kind = Sink::Kind::kFloats,
          .data = static_cast<float*>(gemm.c) + first,
          .stride = gemm.c_stride,
          .activation = epilogue.activation,
          .addend = epilogue.addend != nullptr ? epilogue.addend + first : nullptr};
}

// A way to multiply derives from this, and adds a function template `accumulate(tile)`.
struct MethodDefaults {
  static constexpr std::optional<int32_t> kLhsOrigin{};  // As in Microkernel.
  static constexpr bool kHasRowTerms = false;            // They are taken off every sum.
  static constexpr bool kHasOnlyFloats = false;
  static constexpr bool kHasOnlyWholePanels = false;
};

// The sums of kRows rows with kVectors vectors of columns, in registers.
template <typename Method, int kRows, int kVectors>
class IntegerTile {
 public:
  static constexpr int kSums = kRows * kVectors;

  HWY_INLINE IntegerTile(const PackedLhs& rows, int64_t row, const Columns& columns, int64_t column)
      : rows_(rows), columns_(columns), row_(row), column_(column) {}

  HWY_INLINE void run(const Sink& sink, const Narrower& narrow) {
    const Sink::Kind kind = Method::kHasOnlyFloats ? Sink::Kind::kFloats : sink.kind;
    if (kRows > 1 && kind == Sink::Kind::kFloats) prefetch_floats(sink);
    start(kind);
    Method::accumulate(*this);
    store(kind, sink, narrow);
  }

  // For sums that are found beforehand.
  HWY_INLINE void finish(const int32_t* found, const Sink& sink, const Narrower& narrow) {
    start(sink.kind);
    HWY_UNROLL(4)
    for (int i = 0; i < kSums; ++i)
      sums_[i] = hn::Add(sums_[i], hn::LoadU(kI32, found + i * kLanes));
    store(sink.kind, sink, narrow);
  }

  // Calls `step(a, stride, w)` for each kStep of K, with elements of so many bytes in A and B.
  template <int64_t kStep, int64_t kRowBytes, int64_t kColumnBytes, typename Step>
  HWY_INLINE void for_each_step(const Step& step) {
    // The first tile to visit a panel is the one that waits for memory.
    constexpr int64_t kPrefetchBytes = 1024;
    constexpr int64_t kPanelBytes = kVectors * kLanes * kColumnBytes;
    const int64_t stride = rows_.stride;
    const std::byte* a = rows_.data + row_ * stride + columns_.first_k * kRowBytes;
    const uint8_t* w = panel() + columns_.first_k * kPanelBytes;
    const uint8_t* end = w + columns_.k * kPanelBytes;
    HWY_UNROLL(1)
    do {
      HWY_UNROLL(2)
      for (int64_t line = 0; kColumnBytes == 1 && line < kStep * kPanelBytes; line += 64) {
        __builtin_prefetch(w + kPrefetchBytes + line);
      }
      step(a, stride, w);
      a += kStep * kRowBytes;
      w += kStep * kPanelBytes;
    } while (w != end);
  }

  // Of row i / kVectors and vector i % kVectors.
  HWY_INLINE Ints& sum(int i) { return sums_[i]; }
  HWY_INLINE const PackedLhs& rows() const { return rows_; }
  HWY_INLINE int64_t row() const { return row_; }
  HWY_INLINE int64_t k() const { return columns_.k; }
  HWY_INLINE const uint8_t* panel() const {
    return reinterpret_cast<const uint8_t*>(columns_.panels) + column_ * columns_.column_bytes;
  }

  // The parts of `run`, for a microkernel with a loop of its own between them.
  HWY_INLINE void start(Sink::Kind kind) {
    constexpr bool kKeepsZeroPoints = Method::kLhsOrigin.has_value();
    constexpr int32_t kOrigin = Method::kLhsOrigin.value_or(0);
    HWY_UNROLL(24)
    for (int i = 0; i < kSums; ++i) {
      const int64_t row = row_ + i / kVectors;
      sums_[i] = hn::LoadU(kI32, columns_.initial + column_ + i % kVectors * kLanes);
      if (kKeepsZeroPoints && kind == Sink::Kind::kFloats) {
        sums_[i] = hn::Mul(sums_[i], hn::Set(kI32, kOrigin - rows_.zero_points[row]));
      }
    }
    if (Method::kHasRowTerms) subtract_row_terms();
  }

  HWY_INLINE void subtract_row_terms() {
    HWY_UNROLL(24)
    for (int i = 0; i < kSums; ++i) {
      sums_[i] = hn::Sub(sums_[i], hn::Set(kI32, rows_.terms[row_ + i / kVectors]));
    }
  }

  HWY_INLINE void store(Sink::Kind kind, const Sink& sink, const Narrower& narrow) {
    if (kind == Sink::Kind::kBytes) {
      store_bytes(sink, narrow);
    } else if (kind == Sink::Kind::kFloats) {
      store_floats(sink);
    } else {
      store_sums(sink);
    }
  }

  // For the tile below this one.
  HWY_INLINE void prefetch_floats_below(const Sink& sink) const {
    const auto prefetch = [&](const float* matrix) KEEL_INLINE_LAMBDA {
      const float* below = matrix + (row_ + kRows) * sink.stride + column_;
      HWY_UNROLL(8)
      for (int r = 0; r < kRows; ++r, below += sink.stride) {
        HWY_UNROLL(4)
        for (int64_t at = 0; at < kVectors * kVectorBytes; at += kCacheLine)
          __builtin_prefetch(below + at / sizeof(float));
      }
    };
    prefetch(static_cast<const float*>(sink.data));
    if (sink.addend != nullptr) prefetch(sink.addend);
  }

 private:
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
    HWY_UNROLL(24)
    for (int i = 0; i < kSums; ++i) {
      sums_[i] =
          scale_sums(sums_[i], hn::LoadU(kF32, columns_.scales + column_ + i % kVectors * kLanes));
    }
    // One vector of bytes holds whole rows.
    constexpr int kStep = 4 / kVectors * kVectors;
    HWY_UNROLL(8)
    for (int i = 0; i < kSums; i += kStep) {
      const Bytes bytes = narrow.in_order(sums_[i], sums_[(i + 1) % kSums], sums_[(i + 2) % kSums],
                                          sums_[(i + kStep - 1) % kSums]);
      store_rows<4 / kVectors>(bytes, i / kVectors, out, stride, count);
    }
  }

  HWY_INLINE void store_floats(const Sink& sink) {
    const Floats min = hn::Set(kF32, sink.activation.min);
    const Floats max = hn::Set(kF32, sink.activation.max);
    const int64_t stride = sink.stride;
    const float* row_scales = rows_.scales + row_;
    const float* addend = sink.addend;
    auto* out = static_cast<float*>(sink.data);
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) {
      const int64_t column = column_ + v * kLanes;
      const int64_t count = columns_.count - column;
      if (Method::kHasOnlyWholePanels && count <= 0) return;
      const Floats scales = hn::LoadU(kF32, columns_.scales + column);
      const Floats biases = hn::LoadU(kF32, columns_.biases + column);
      HWY_UNROLL(8)
      for (int r = 0; r < kRows; ++r) {
        const int64_t at = (row_ + r) * stride + column;
        const Floats sum = hn::ConvertTo(kF32, sums_[r * kVectors + v]);
        Floats real = hn::MulAdd(hn::Mul(sum, hn::Set(kF32, row_scales[r])), scales, biases);
        if (addend != nullptr) real = hn::Add(real, hn::LoadU(kF32, addend + at));
        store_up_to(clamp_real(real, min, max), kF32, out + at, count);
      }
    }
  }

  // Rows of floats are too far apart for the CPU to foresee.
  HWY_INLINE void prefetch_floats(const Sink& sink) const {
    HWY_UNROLL(8)
    for (int r = 0; r < kRows; ++r) {
      const int64_t at = (row_ + r) * sink.stride + column_ + kVectors * kLanes - 1;
      __builtin_prefetch(static_cast<float*>(sink.data) + at);
      if (sink.addend != nullptr) __builtin_prefetch(sink.addend + at);
    }
  }

  HWY_INLINE void store_sums(const Sink& sink) {
    const int64_t stride = sink.stride;
    int32_t* out = static_cast<int32_t*>(sink.data) + row_ * stride + column_;
    HWY_UNROLL(24)
    for (int i = 0; i < kSums; ++i) {
      hn::StoreU(sums_[i], kI32, out + i / kVectors * stride + i % kVectors * kLanes);
    }
  }

  const PackedLhs& rows_;
  const Columns& columns_;
  int64_t row_;
  int64_t column_;
  Ints sums_[kSums];
};

// Multiplies the rows from `row` on with one panel, in ever lower tiles.
template <typename Method, int kRows, int kVectors>
HWY_NOINLINE void multiply_panel(const PackedLhs& HWY_RESTRICT rows, int64_t row,
                                 const Columns& HWY_RESTRICT columns, int64_t column,
                                 const Sink& HWY_RESTRICT sink) {
  const Narrower narrow(sink.range);
  for (; row + kRows <= rows.count; row += kRows) {
    IntegerTile<Method, kRows, kVectors>(rows, row, columns, column).run(sink, narrow);
  }
  if constexpr (kRows > 1) {
    if (row == rows.count) return;
    multiply_panel<Method, kRows / 2, kVectors>(rows, row, columns, column, sink);
  }
}

template <typename Method>
void multiply_panels(const PackedLhs& rows, const Columns& columns, const Sink& sink) {
  for (int64_t column = 0; column < columns.count; column += kPanelColumns) {
    if (Method::kHasOnlyWholePanels || columns.count - column > kLanes) {
      multiply_panel<Method, kTileRows, 2>(rows, 0, columns, column, sink);
    } else if constexpr (!Method::kHasOnlyWholePanels) {
      multiply_panel<Method, 8, 1>(rows, 0, columns, column, sink);
    }
  }
}

template <typename Method>
void multiply_block(const Gemm& gemm, const Block& block) {
  multiply_panels<Method>(block.a, columns_of(gemm, block, gemm.config.column_bytes),
                          sink_of(gemm, block));
}

template <typename Packed, int kStep>
void pack_weights(const PanelSource& source, std::byte* panel, int32_t* /*terms*/ = nullptr) {
  const int64_t count = round_up(source.columns, kLanes);
  const auto zero_point = static_cast<int8_t>(source.config.b.int8_zero_point());
  interleave<Packed, kStep>(source.int8_columns(count, zero_point).data(), count,
                            source.config.padded_k, panel, zero_point);
}

// The vector of a row that starts at `k`, with `padding` past its `length`.
HWY_INLINE Bytes load_padded(const uint8_t* row, int64_t k, int64_t length, Bytes padding) {
  const Bytes bytes = hn::LoadU(kU8, row + k);
  if (HWY_LIKELY(k + kVectorBytes <= length)) return bytes;
  const auto count = static_cast<size_t>(std::max<int64_t>(length - k, 0));
  return hn::IfThenElse(hn::FirstN(kU8, count), bytes, padding);
}

}  // namespace keel::core::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif  // Include guard
