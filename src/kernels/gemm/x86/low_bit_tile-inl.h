// The tiles of x86's microkernels for dynamic int4 and int2. Each file of a microkernel includes
// this with its instructions enabled, after all other headers. Weights are unpacked in registers,
// once for all the rows of a tile. With 32 registers, six rows leave room for both the integer sums
// of a run and their scaled totals, which measured a fifth faster than eight or twelve on Zen 4.
// With 16, the totals lie on the stack.
//
// A Method is Ymm or Zmm, with `kRows`, the rows of a tile, and with dot products if it has
// `add_quads(sums, unsigned weights, signed inputs)`.
#pragma once

#define KEEL_LOW_BIT_INLINE inline __attribute__((always_inline))
#define KEEL_LOW_BIT_FOR(index, count) \
  _Pragma("GCC unroll 16") for (int index = 0; (index) < (count); ++(index))

namespace keel::core::gemm::x86::low_bit {
namespace {

constexpr int kVectors = 2;  // Of a panel.
// How far ahead weights are asked for. The hardware alone would stall at the start of each page.
constexpr int kPrefetchBytes = 2048;

template <typename Vector>
KEEL_LOW_BIT_INLINE Vector load(const void* vectors, int64_t index = 0) {
  Vector vector;
  __builtin_memcpy(&vector, static_cast<const std::byte*>(vectors) + index * sizeof(Vector),
                   sizeof(Vector));
  return vector;
}

template <typename Vector, typename Lane>
KEEL_LOW_BIT_INLINE Vector broadcast(Lane lane) {
  return lane - Vector{};
}

template <typename Method>
KEEL_LOW_BIT_INLINE typename Method::Floats load_scales(const std::byte* scales, int vector,
                                                        bool are_halves) {
  return are_halves ? Method::load_halves(scales + vector * 2 * Method::kLanes)
                    : load<typename Method::Floats>(scales, vector);
}

// A panel and the rows of a tile.
struct Operands {
  const Gemm& gemm;
  const Block& block;
  const LowBitLayout& layout;
  const std::byte* panel;
  int64_t column;
  IndexRange rows;  // Of the block.
};

// With Scaling::kNone they are the bits of int32.
template <typename Method>
using Totals = typename Method::Floats[kVectors];

template <typename Method, int kBits, int kRows>
class Tile {
 public:
  using Ints = typename Method::Ints;
  using Floats = typename Method::Floats;

  // Sums all of K for the rows from `row` of the block on. With several panels, which it reads side
  // by side, the rows of each follow those of the one before in `out`.
  template <Scaling kScaling, int kPanels = 1>
  __attribute__((noinline)) static void multiply(const Operands& operands, int64_t row,
                                                 Totals<Method>* out) {
    const LowBitLayout& layout = operands.layout;
    const int64_t runs = layout.runs;
    const int64_t steps = kScaling == Scaling::kBlocks ? layout.run_length / kLowBitStep : 1;
    const int64_t scale_bytes = layout.scale_bytes;
    const int64_t panel_bytes = layout.panel_bytes;
    const bool has_half_scales =
        kScaling == Scaling::kHalfSteps || operands.gemm.config.b.has_half_scales;
    const bool has_one_run = scaling_of(operands.gemm.config.b) == Scaling::kNone;
    const bool has_scales =
        kScaling != Scaling::kLhsBlocks && !(kScaling == Scaling::kBlocks && has_one_run);
    const RowStep* a = first_step(operands.block.a, row, Method::kRows);
    const std::byte* w = operands.panel + layout.weights_at;
    Totals<Method> totals[kPanels][kRows] = {};
    for (int64_t run = 0; run < runs; ++run) {
      Ints sums[kPanels][kRows][kVectors];
      KEEL_LOW_BIT_FOR(p, kPanels) KEEL_LOW_BIT_FOR(r, kRows) {
        KEEL_LOW_BIT_FOR(v, kVectors) sums[p][r][v] = broadcast<Ints>(a[r].start);
      }
      int64_t step = 0;
      do {
        KEEL_LOW_BIT_FOR(p, kPanels) {
          prefetch<kPanels>(w + p * panel_bytes);
          add_step<kScaling == Scaling::kBlocks>(sums[p], a, w + p * panel_bytes);
        }
        a += Method::kRows;
        w += kStepBytes;
      } while (++step < steps);

      KEEL_LOW_BIT_FOR(p, kPanels) {
        if (has_scales) {
          add_scaled_by_column(sums[p], w + p * panel_bytes, has_half_scales, totals[p]);
        } else if constexpr (kScaling == Scaling::kLhsBlocks) {
          const float* scales =
              operands.gemm.a.block_scales + (operands.block.rows.begin + row) * runs + run;
          add_scaled_by_row(sums[p], scales, runs, totals[p]);
        } else {
          KEEL_LOW_BIT_FOR(r, kRows) {
            KEEL_LOW_BIT_FOR(v, kVectors) totals[p][r][v] = reinterpret_cast<Floats>(sums[p][r][v]);
          }
        }
      }
      if (has_scales) w += scale_bytes;
    }
    KEEL_LOW_BIT_FOR(p, kPanels) KEEL_LOW_BIT_FOR(r, kRows) {
      KEEL_LOW_BIT_FOR(v, kVectors) out[p * kRows + r][v] = totals[p][r][v];
    }
  }

 private:
  static constexpr int kFields = 8 / kBits;
  static constexpr int kStepWords = kLowBitStep * kBits / 32;  // Of each column.
  static constexpr int kStepBytes = kStepWords * kVectors * sizeof(Ints);
  static constexpr bool kHasDotProducts = requires { Method::add_quads; };

  static KEEL_LOW_BIT_INLINE void add_scaled(Ints sums, Floats scales, Floats& totals) {
    totals = Method::multiply_add(__builtin_convertvector(sums, Floats), scales, totals);
  }

  static KEEL_LOW_BIT_INLINE void add_scaled_by_column(const Ints (&sums)[kRows][kVectors],
                                                       const std::byte* scales, bool are_halves,
                                                       Totals<Method> (&totals)[kRows]) {
    KEEL_LOW_BIT_FOR(v, kVectors) {
      const Floats vector = load_scales<Method>(scales, v, are_halves);
      KEEL_LOW_BIT_FOR(r, kRows) add_scaled(sums[r][v], vector, totals[r][v]);
    }
  }

  static KEEL_LOW_BIT_INLINE void add_scaled_by_row(const Ints (&sums)[kRows][kVectors],
                                                    const float* scales, int64_t stride,
                                                    Totals<Method> (&totals)[kRows]) {
    KEEL_LOW_BIT_FOR(r, kRows) {
      const auto scale = broadcast<Floats>(scales[r * stride]);
      KEEL_LOW_BIT_FOR(v, kVectors) add_scaled(sums[r][v], scale, totals[r][v]);
    }
  }

  // A lone stream also covers the scales between its steps.
  template <int kStreams>
  static KEEL_LOW_BIT_INLINE void prefetch(const std::byte* w) {
    constexpr int kLead = kStreams == 1 ? kPrefetchBytes : kPrefetchBytes / 2;
    KEEL_LOW_BIT_FOR(line, (kStepBytes + 63) / 64 + (kStreams == 1 ? 1 : 0)) {
      __builtin_prefetch(w + kLead + line * 64);
    }
  }

  template <bool kIsInLongRun>
  static KEEL_LOW_BIT_INLINE void add_step(Ints (&sums)[kRows][kVectors], const RowStep* a,
                                           const std::byte* w) {
    if constexpr (kHasDotProducts && kRows == 1 && kBits == 4) {
      add_unshifted_products(sums[0], a, w);
    } else if constexpr (kHasDotProducts && (kRows > 2 || !kIsInLongRun)) {
      add_products(sums, a, w);
    } else {
      // The sums of few rows would wait for each other all through a long run.
      // Without dot products these are pairs of int16, each with 16 products of up to 15 * 128.
      Ints parts[kRows][kVectors] = {};
      add_products(parts, a, w);
      KEEL_LOW_BIT_FOR(r, kRows) {
        KEEL_LOW_BIT_FOR(v, kVectors) {
          sums[r][v] += kHasDotProducts ? parts[r][v] : Method::join_halves(parts[r][v]);
        }
      }
    }
  }

  // For one row, unpacking costs more than the products. So the high nibbles stay where they are,
  // and their sums are shifted.
  static KEEL_LOW_BIT_INLINE void add_unshifted_products(Ints (&sums)[kVectors], const RowStep* a,
                                                         const std::byte* w) {
    constexpr int32_t kLowNibbles = 0x0F0F'0F0F;
    Ints high_sums[kVectors] = {};
    KEEL_LOW_BIT_FOR(word, kStepWords) {
      const auto low_inputs = broadcast<Ints>(load<int32_t>(a->inputs, 2 * word));
      const auto high_inputs = broadcast<Ints>(load<int32_t>(a->inputs, 2 * word + 1));
      KEEL_LOW_BIT_FOR(v, kVectors) {
        const auto weights = load<Ints>(w, word * kVectors + v);
        sums[v] = Method::add_quads(sums[v], weights & kLowNibbles, low_inputs);
        high_sums[v] = Method::add_quads(high_sums[v], weights & ~kLowNibbles, high_inputs);
      }
    }
    KEEL_LOW_BIT_FOR(v, kVectors) sums[v] += high_sums[v] >> 4;
  }

  static KEEL_LOW_BIT_INLINE void add_products(Ints (&sums)[kRows][kVectors], const RowStep* a,
                                               const std::byte* w) {
    constexpr int32_t kLowestFields = ((1 << kBits) - 1) * 0x0101'0101;
    KEEL_LOW_BIT_FOR(quad, kLowBitStep / 4) {
      Ints weights[kVectors];
      KEEL_LOW_BIT_FOR(v, kVectors) {
        weights[v] =
            load<Ints>(w, quad / kFields * kVectors + v) >> quad % kFields * kBits & kLowestFields;
      }
      KEEL_LOW_BIT_FOR(r, kRows) {
        const auto inputs = broadcast<Ints>(load<int32_t>(a[r].inputs, quad));
        KEEL_LOW_BIT_FOR(v, kVectors) {
          if constexpr (kHasDotProducts) {
            sums[r][v] = Method::add_quads(sums[r][v], weights[v], inputs);
          } else {
            sums[r][v] = Method::add_pairs(sums[r][v], weights[v], inputs);
          }
          Method::settle(sums[r][v]);
        }
      }
    }
  }
};

// What B's zero points take off the total of a row of the block.
template <typename Method>
typename Method::Floats zero_point_excess(const Operands& operands, int64_t row, int vector) {
  using Floats = typename Method::Floats;
  const LowBitLayout& layout = operands.layout;
  const std::byte* notes = operands.block.a.notes + row * operands.gemm.config.lhs_note_bytes;
  Floats excess{};
  for (int64_t block = 0; block < layout.blocks; ++block) {
    excess = Method::multiply_add(
        load<Floats>(operands.panel + layout.zero_points_at * (1 + block), vector),
        broadcast<Floats>(load<float>(notes, layout.runs + block)), excess);
  }
  return excess;
}

// Makes one vector of columns of C from its totals.
template <typename Method>
KEEL_LOW_BIT_INLINE void finish(const Operands& operands, int vector,
                                const Totals<Method>* totals) {
  using Ints = typename Method::Ints;
  using Floats = typename Method::Floats;
  const Gemm& gemm = operands.gemm;
  const RhsFormat& b = gemm.config.b;
  const int64_t column = operands.column + vector * Method::kLanes;
  const int64_t columns = b.n - column;
  if (columns <= 0) return;
  const IntegerEpilogue& epilogue = *gemm.integer_epilogue;
  const Scaling scaling = scaling_of(b);
  const bool has_zero_points = b.has_zero_points;
  const auto one = broadcast<Floats>(1.0F);
  // Scales that are the same all along K have not been applied yet.
  const Floats scales = scaling == Scaling::kNone || scaling == Scaling::kLhsBlocks
                            ? load_scales<Method>(operands.panel + operands.layout.panel_bytes -
                                                      operands.layout.scale_bytes,
                                                  vector, b.has_half_scales)
                            : one;
  // What the row's zero point multiplies.
  const auto column_sums = scaling == Scaling::kNone ? load<Ints>(epilogue.initial_sums + column)
                                                     : load<Ints>(operands.panel, vector);
  const auto biases = load<Floats>(epilogue.biases + column);
  const auto min = broadcast<Floats>(epilogue.activation.min);
  const auto max = broadcast<Floats>(epilogue.activation.max);
  const IndexRange rows = operands.rows;
  const int32_t* zero_points = operands.block.a.zero_points;
  const float* row_scales = operands.block.a.scales;
  const float* addend = epilogue.addend;
  auto* c = static_cast<float*>(gemm.c);
  const int64_t stride = gemm.c_stride;
  int64_t at = (operands.block.rows.begin + rows.begin) * stride + column;
  for (int64_t row = rows.begin; row < rows.end; ++row, ++totals, at += stride) {
    const int32_t zero_point = zero_points[row] - 128;
    Floats real = (*totals)[vector];
    if (scaling == Scaling::kNone) {
      real =
          __builtin_convertvector(reinterpret_cast<Ints>(real) - zero_point * column_sums, Floats);
    } else {
      real -= static_cast<float>(zero_point) * reinterpret_cast<Floats>(column_sums);
    }
    if (has_zero_points) [[unlikely]] {
      real = real * scales - zero_point_excess<Method>(operands, row, vector);
    }
    real = Method::multiply_add(real * row_scales[row], has_zero_points ? one : scales, biases);
    if (addend != nullptr) real += load<Floats>(addend + at);
    real = Method::clamp(real, min, max);
    if (columns >= Method::kLanes) [[likely]] {
      __builtin_memcpy(c + at, &real, sizeof(real));
    } else {
      Method::store_first(real, c + at, static_cast<int>(columns));
    }
  }
}

// The last rows of a block take tiles of 4, 2 and 1.
template <typename Method, int kBits, Scaling kScaling, int kRows = Method::kRows>
KEEL_LOW_BIT_INLINE void multiply_rows(const Operands& operands, int64_t row,
                                       Totals<Method>* totals) {
  if (operands.rows.end - row >= kRows) {
    Tile<Method, kBits, kRows>::template multiply<kScaling>(operands, row, totals);
    row += kRows;
    totals += kRows;
  }
  if constexpr (kRows > 1) {
    constexpr auto kFewer = static_cast<int>(std::bit_floor(unsigned{kRows - 1}));
    multiply_rows<Method, kBits, kScaling, kFewer>(operands, row, totals);
  }
}

// Multiplies a lone row with four panels at a time, and returns the first column that is left.
template <typename Method, int kBits, Scaling kScaling>
int64_t multiply_row_streams(Operands operands) {
  constexpr int kStreams = 4;  // More would not fit the registers.
  constexpr int64_t kColumns = kVectors * Method::kLanes;
  while (operands.block.columns.end - operands.column > (kStreams - 1) * kColumns) {
    Totals<Method> totals[kStreams];
    Tile<Method, kBits, 1>::template multiply<kScaling, kStreams>(operands, 0, totals);
    for (const Totals<Method>& panel : totals) {
      for (int v = 0; v < kVectors; ++v) finish<Method>(operands, v, &panel);
      operands.column += kColumns;
      operands.panel += operands.layout.panel_bytes;
    }
  }
  return operands.column;
}

template <typename Method, int kBits, Scaling kScaling>
void multiply_panels(const Gemm& gemm, const Block& block) {
  constexpr int64_t kColumns = kVectors * Method::kLanes;
  const LowBitLayout layout(gemm.config);
  const auto operands_at = [&](int64_t column, IndexRange rows) {
    const std::byte* panel =
        static_cast<const std::byte*>(gemm.b) + column / kColumns * layout.panel_bytes;
    return Operands{gemm, block, layout, panel, column, rows};
  };
  int64_t column = block.columns.begin;
  if constexpr (kBits == 4 && Method::kLanes == 16 && requires { Method::add_quads; }) {
    if (block.a.count == 1 && reads_many_streams(gemm.config))
      column = multiply_row_streams<Method, kBits, kScaling>(operands_at(column, {0, 1}));
  }
  Totals<Method> totals[Method::kRows];
  for (; column < block.columns.end; column += kColumns) {
    for (int64_t row = 0; row < block.a.count; row += Method::kRows) {
      const Operands operands =
          operands_at(column, {row, std::min<int64_t>(row + Method::kRows, block.a.count)});
      multiply_rows<Method, kBits, kScaling>(operands, row, totals);
      KEEL_LOW_BIT_FOR(v, kVectors) finish<Method>(operands, v, totals);
    }
  }
}

template <typename Method, int kBits>
void multiply_block(const Gemm& gemm, const Block& block) {
  using enum Scaling;
  switch (scaling_of(gemm.config.b)) {
    case kNone:
    case kBlocks: return multiply_panels<Method, kBits, kBlocks>(gemm, block);
    case kHalfSteps: return multiply_panels<Method, kBits, kHalfSteps>(gemm, block);
    case kLhsBlocks:
      if constexpr (kBits == 2) multiply_panels<Method, kBits, kLhsBlocks>(gemm, block);
  }
}

template <typename Method, int kBits>
constexpr Microkernel microkernel(const char* name, Features needs) {
  return {.name = name,
          .types = type_set(GemmType::kDynamicLowBit),
          .needs = needs,
          .mr = Method::kRows,
          .nr = kVectors * Method::kLanes,
          .kr = kLowBitStep,
          .lhs = {row_bytes, pack_rows, low_bit_note_bytes},
          .rhs = kLowBitWords,
          .run = multiply_block<Method, kBits>,
          .accepts = fits_low_bit_words<kBits>,
          .lhs_origin = 128};
}

}  // namespace
}  // namespace keel::core::gemm::x86::low_bit
