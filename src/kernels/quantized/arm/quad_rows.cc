#include "src/kernels/quantized/arm/quad_rows.h"

#if defined(__aarch64__)
#include <cstring>
#include <utility>

#include "src/kernels/gemm/arm/intrinsics.h"

#define KEEL_DOT_INLINE KEEL_NEON_DOT KEEL_TILE_INLINE

namespace keel::core::quantized::arm {
namespace {

constexpr int64_t kTapBytes = kChunkElements * kQuadBytes;

template <bool kIsUnsigned>
void interleave(const std::array<const uint8_t*, 4> sources, int64_t step, int64_t count,
                int64_t run, uint8_t* quads) {
  const auto convert = [&](int64_t at, uint8_t* to) __attribute__((always_inline)) {
    const auto load = [&](size_t source) {
      const uint8x16_t bytes = vld1q_u8(sources[source] + at);
      return kIsUnsigned ? veorq_u8(bytes, vdupq_n_u8(128)) : bytes;
    };
    const uint8x16x2_t upper = vzipq_u8(load(0), load(1));
    const uint8x16x2_t lower = vzipq_u8(load(2), load(3));
    for (int half = 0; half < 2; ++half) {
      const uint16x8x2_t whole =
          vzipq_u16(vreinterpretq_u16_u8(upper.val[half]), vreinterpretq_u16_u8(lower.val[half]));
      vst1q_u8(to + 32 * half, vreinterpretq_u8_u16(whole.val[0]));
      vst1q_u8(to + 32 * half + 16, vreinterpretq_u8_u16(whole.val[1]));
    }
  };
  if (step == run) run *= std::exchange(count, 1);
  for (int64_t first = 0; first != count * step; first += step, quads += run * kQuadBytes) {
    uint8_t* to = quads;
    int64_t at = first;
    do {
      convert(at, to);
      at += kChunkElements;
      to += kTapBytes;
    } while (at < first + run);
  }
}

using Sums = int32x4_t[4];

// Turns a chunk's sums into its stored bytes.
template <QuadRounding kRounding, bool kIsUnsigned>
class Finisher {
 public:
  KEEL_DOT_INLINE Finisher(const ChunkHeader& header, ByteRange range)
      : header_(header),
        scales_(vld1q_f32_x4(header.scales)),
        zero_point_(vdupq_n_s16(static_cast<int16_t>(range.zero_point - (kIsUnsigned ? 0 : 128)))),
        min_(vdupq_n_u8(range.min)),
        max_(vdupq_n_u8(range.max)),
        flip_(vdupq_n_u8(range.flip)) {}

  KEEL_DOT_INLINE uint8x16_t operator()(const Sums& sums) const {
    if constexpr (kRounding == QuadRounding::kRectified) {
      const float32x4x4_t origins = vld1q_f32_x4(header_.scaled_origins);
      // The zero point is even, so adding it first moves no tie.
      const float32x4_t rounder = vdupq_n_f32(kCenteredOrigin - (kIsUnsigned ? 0 : 128));
      int16x8_t words[4];
#pragma GCC unroll 4
      for (int v = 0; v < 4; ++v) {
        const float32x4_t steps =
            vfmaq_f32(origins.val[v], vreinterpretq_f32_s32(sums[v]), scales_.val[v]);
        words[v] = vreinterpretq_s16_f32(vaddq_f32(steps, rounder));
      }
      return narrow(vuzp1q_s16(words[0], words[1]), vuzp1q_s16(words[2], words[3]));
    } else if constexpr (kRounding == QuadRounding::kCentered) {
      const float32x4_t origin = vdupq_n_f32(kCenteredOrigin);
      int16x8_t words[4];
#pragma GCC unroll 4
      for (int v = 0; v < 4; ++v) {
        const float32x4_t sum = vsubq_f32(vreinterpretq_f32_s32(sums[v]), origin);
        words[v] = vreinterpretq_s16_f32(vaddq_f32(vmulq_f32(sum, scales_.val[v]), origin));
      }
      return narrow(vaddq_s16(vuzp1q_s16(words[0], words[1]), zero_point_),
                    vaddq_s16(vuzp1q_s16(words[2], words[3]), zero_point_));
    } else {
      static_assert(kIsUnsigned);
      int32x4_t steps[4];
#pragma GCC unroll 4
      for (int v = 0; v < 4; ++v) {
        steps[v] = vcvtnq_s32_f32(vmulq_f32(vcvtq_f32_s32(sums[v]), scales_.val[v]));
      }
      const uint8x16_t bytes =
          narrow(vqaddq_s16(vqmovn_high_s32(vqmovn_s32(steps[0]), steps[1]), zero_point_),
                 vqaddq_s16(vqmovn_high_s32(vqmovn_s32(steps[2]), steps[3]), zero_point_));
      return veorq_u8(vminq_u8(vmaxq_u8(bytes, min_), max_), flip_);
    }
  }

 private:
  static KEEL_DOT_INLINE uint8x16_t narrow(int16x8_t low, int16x8_t high) {
    if constexpr (kIsUnsigned) return vqmovun_high_s16(vqmovun_s16(low), high);
    return vreinterpretq_u8_s8(vqmovn_high_s16(vqmovn_s16(low), high));
  }

  const ChunkHeader& header_;
  float32x4x4_t scales_;
  int16x8_t zero_point_;
  uint8x16_t min_;
  uint8x16_t max_;
  uint8x16_t flip_;
};

// The places of a line that one chunk serves, `period` outputs apart.
struct Column {
  const ChunkHeader* chunk;
  ChunkForm form;
  const int8_t* quads;
  uint8_t* output;
  int64_t count;
  int64_t period;

  const int8_t* weights() const { return reinterpret_cast<const int8_t*>(chunk + 1); }
};

// Calls `job.run(finisher)` with the one that the column needs.
template <typename Job>
KEEL_DOT_INLINE void with_finisher(const Column& column, ByteRange range, const Job& job) {
  using enum QuadRounding;
  const ChunkHeader& header = *column.chunk;
  if (column.form.rounding == kRectified) {
    if (range.flip == 0) return job.run(Finisher<kRectified, true>(header, range));
    return job.run(Finisher<kRectified, false>(header, range));
  }
  if (column.form.rounding == kCentered) {
    if (range.flip == 0) return job.run(Finisher<kCentered, true>(header, range));
    return job.run(Finisher<kCentered, false>(header, range));
  }
  job.run(Finisher<kConverted, true>(header, range));
}

KEEL_DOT_INLINE void add_dots(Sums& sums, const int8x16x4_t& quads, const int8x16x4_t& weights) {
#pragma GCC unroll 4
  for (int v = 0; v < 4; ++v) sums[v] = vdotq_s32(sums[v], quads.val[v], weights.val[v]);
}

// The weights of three taps, which is what a 3x3 window has, stay in registers.
struct ThreeTaps {
  const Column& column;
  const int64_t* taps;

  template <typename Finish>
  KEEL_DOT_INLINE void run(const Finish& finish) const {
    const int8x16x4_t weights[3] = {vld1q_s8_x4(column.weights()),
                                    vld1q_s8_x4(column.weights() + kTapBytes),
                                    vld1q_s8_x4(column.weights() + 2 * kTapBytes)};
    const int8_t* quads[3] = {column.quads + taps[0], column.quads + taps[1],
                              column.quads + taps[2]};
    const uint8_t* end = column.output + column.count * column.period;
    for (uint8_t* output = column.output; output != end; output += column.period) {
      const int32x4x4_t initial = vld1q_s32_x4(column.chunk->initial_sums);
      Sums sums = {initial.val[0], initial.val[1], initial.val[2], initial.val[3]};
#pragma GCC unroll 3
      for (int tap = 0; tap < 3; ++tap) {
        asm("" : "+r"(quads[tap]));  // Three pointers advance for free, and one with offsets not.
        add_dots(sums, vld1q_s8_x4(quads[tap]), weights[tap]);
        quads[tap] += column.period * kQuadBytes;
      }
      vst1q_u8(output, finish(sums));
    }
  }
};

// Compilers would move all of a step's loads ahead of its products, and so run out of registers.
KEEL_DOT_INLINE void finish_before_later_loads(int32x4_t& a, int32x4_t& b) {
  asm volatile("" : "+w"(a), "+w"(b) : : "memory");
}

// Other weights are loaded once for so many places of a column.
template <int kPlaces>
class Tile {
 public:
  KEEL_DOT_INLINE explicit Tile(const Column& column) : column_(column) {
#pragma GCC unroll 4
    for (Sums& sums : sums_) {
#pragma GCC unroll 4
      for (int v = 0; v < 4; ++v) sums[v] = vld1q_s32(column.chunk->initial_sums + 4 * v);
      finish_before_later_loads(sums[0], sums[1]);
    }
  }

  KEEL_DOT_INLINE void add_tap(const int8_t* quads, const int8_t* tap_weights) {
    const int8x16x4_t weights = load(tap_weights);
    int8x16x4_t next = load(quads);
#pragma GCC unroll 4
    for (int place = 0; place < kPlaces; ++place) {
      const int8x16x4_t present = next;
      quads += column_.period * kQuadBytes;
      if (place + 1 < kPlaces) next = load(quads);
      add_dots(sums_[place], present, weights);
      finish_before_later_loads(sums_[place][0], sums_[place][1]);
      finish_before_later_loads(sums_[place][2], sums_[place][3]);
    }
  }

  // For taps that are as far apart as places, so that one load serves several of each.
  KEEL_DOT_INLINE void add_sliding_taps(const int8_t* first_quads, const int8_t* tap_weights) {
#pragma GCC unroll 2
    for (int v = 0; v < 4; v += 2) {
      int8x16x2_t weights[kSlidingTaps];
      const int8_t* quads = first_quads + 16 * v;
#pragma GCC unroll 8
      for (int x = 0; x < kPlaces + kSlidingTaps - 1; ++x) {
        if (x < kSlidingTaps) weights[x] = load_half(tap_weights + x * kTapBytes + 16 * v);
        const int8x16x2_t present = load_half(quads);
        quads += column_.period * kQuadBytes;
#pragma GCC unroll 4
        for (int place = 0; place < kPlaces; ++place) {
          if (x < place || x - place >= kSlidingTaps) continue;
          int32x4_t* sums = sums_[place] + v;
          sums[0] = vdotq_s32(sums[0], present.val[0], weights[x - place].val[0]);
          sums[1] = vdotq_s32(sums[1], present.val[1], weights[x - place].val[1]);
          finish_before_later_loads(sums[0], sums[1]);
        }
      }
    }
  }

  template <typename Finish>
  KEEL_DOT_INLINE void run(const Finish& finish) const {
#pragma GCC unroll 4
    for (int place = 0; place < kPlaces; ++place) {
      vst1q_u8(column_.output + place * column_.period, finish(sums_[place]));
    }
  }

 private:
  // Loads of several registers at once would need them to be neighbours.
  static KEEL_DOT_INLINE int8x16x2_t load_half(const int8_t* from) {
    return {vld1q_s8(from), vld1q_s8(from + 16)};
  }
  static KEEL_DOT_INLINE int8x16x4_t load(const int8_t* from) {
    return {vld1q_s8(from), vld1q_s8(from + 16), vld1q_s8(from + 32), vld1q_s8(from + 48)};
  }

  const Column& column_;
  Sums sums_[kPlaces];
};

// Ever smaller tiles take what is left of the column.
template <int kPlaces, bool kSlides>
KEEL_NEON_DOT __attribute__((noinline)) void convolve_tiles(const Column& whole,
                                                            const QuadFilter& filter) {
  constexpr int kTaps = kSlides ? kSlidingTaps : 1;
  Column column = whole;
  const std::span<const int64_t> taps = filter.taps;
  const int8_t* end = column.weights() + column.form.passes * taps.size() * kTapBytes;
  for (; column.count >= kPlaces; column.count -= kPlaces) {
    Tile<kPlaces> tile(column);
    const int8_t* weights = column.weights();
    do {
      const int64_t* tap = taps.data();
      do {
        if constexpr (kSlides) {
          tile.add_sliding_taps(column.quads + *tap, weights);
        } else {
          tile.add_tap(column.quads + *tap, weights);
        }
        weights += kTaps * kTapBytes;
        tap += kTaps;
      } while (tap != taps.data() + taps.size());
    } while (weights != end);
    with_finisher(column, filter.range, tile);
    column.quads += kPlaces * column.period * kQuadBytes;
    column.output += kPlaces * column.period;
  }
  if constexpr (kPlaces > 1) {
    if (column.count > 0) convolve_tiles<kPlaces - 1, kSlides>(Column(column), filter);
  }
}

// For a line of whole chunks.
KEEL_NEON_DOT void convolve_chunks(const QuadFilter& given, const uint8_t* quads, int64_t chunks,
                                   uint8_t* output) {
  const QuadFilter filter = given;  // The stores of bytes could change anything else.
  const int64_t period = std::ssize(filter.forms);
  const int64_t repeats = chunks / period;
  const int64_t longer_columns = chunks % period;
  const std::byte* chunk = filter.chunks;
  for (int64_t i = 0; i < period; ++i) {
    const ChunkForm form = filter.forms[i];
    const Column column{.chunk = reinterpret_cast<const ChunkHeader*>(chunk),
                        .form = form,
                        .quads = reinterpret_cast<const int8_t*>(quads) + i * kTapBytes,
                        .output = output + i * kChunkElements,
                        .count = repeats + (i < longer_columns ? 1 : 0),
                        .period = period * kChunkElements};
    if (filter.taps.size() == 3 && form.passes == 1) {
      with_finisher(column, filter.range, ThreeTaps{column, filter.taps.data()});
    } else if (filter.slides) {
      convolve_tiles<4, true>(Column(column), given);
    } else {
      convolve_tiles<4, false>(Column(column), given);
    }
    chunk += form.bytes(std::ssize(filter.taps));
  }
}

}  // namespace

void interleave_quads(const std::array<const uint8_t*, 4>& sources, int64_t step, int64_t count,
                      int64_t run, bool is_unsigned, uint8_t* quads) {
  if (is_unsigned) return interleave<true>(sources, step, count, run, quads);
  interleave<false>(sources, step, count, run, quads);
}

void convolve_quads(const QuadFilter& filter, const uint8_t* quads, int64_t length,
                    uint8_t* output) {
  const int64_t chunks = length / kChunkElements;
  convolve_chunks(filter, quads, chunks, output);
  if (length % kChunkElements == 0) return;

  QuadFilter last = filter;
  const size_t index = chunks % filter.forms.size();
  for (const ChunkForm form : filter.forms.first(index)) {
    last.chunks += form.bytes(std::ssize(filter.taps));
  }
  last.slides = false;
  last.forms = filter.forms.subspan(index, 1);
  uint8_t rest[kChunkElements];
  convolve_chunks(last, quads + chunks * kTapBytes, 1, rest);
  std::memcpy(output + chunks * kChunkElements, rest, length % kChunkElements);
}

}  // namespace keel::core::quantized::arm
#endif
