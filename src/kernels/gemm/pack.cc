// Packs B for a microkernel, panel by panel. Memory sets the pace, so the baseline vectors do.
#include <hwy/highway.h>

#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"
#include "base/buffer.h"
#include "src/kernels/gemm/microkernel.h"

namespace keel::core::gemm {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int64_t kQuad = 4;
constexpr hn::FixedTag<float, kQuad> kQuads;
constexpr int64_t kSquare = 16;

void transpose_quad(const float* from, int64_t from_stride, float* to, int64_t to_stride) {
  const auto a = hn::LoadU(kQuads, from);
  const auto b = hn::LoadU(kQuads, from + from_stride);
  const auto c = hn::LoadU(kQuads, from + 2 * from_stride);
  const auto d = hn::LoadU(kQuads, from + 3 * from_stride);
  const auto ac_low = hn::InterleaveLower(kQuads, a, c);
  const auto ac_high = hn::InterleaveUpper(kQuads, a, c);
  const auto bd_low = hn::InterleaveLower(kQuads, b, d);
  const auto bd_high = hn::InterleaveUpper(kQuads, b, d);
  hn::StoreU(hn::InterleaveLower(kQuads, ac_low, bd_low), kQuads, to);
  hn::StoreU(hn::InterleaveUpper(kQuads, ac_low, bd_low), kQuads, to + to_stride);
  hn::StoreU(hn::InterleaveLower(kQuads, ac_high, bd_high), kQuads, to + 2 * to_stride);
  hn::StoreU(hn::InterleaveUpper(kQuads, ac_high, bd_high), kQuads, to + 3 * to_stride);
}

// Reads `count` elements of a few bits each, which lie `step` apart from element `first` on.
template <size_t kBits>
void widen(const uint8_t* stored, size_t first, size_t step, int64_t count, bool is_signed,
           int8_t* out) {
  const int sign = is_signed ? 1 << (kBits - 1) : 0;
  for (size_t bit = first * kBits; count > 0; --count, bit += step * kBits) {
    const int field = stored[bit / 8] >> bit % 8 & ((1 << kBits) - 1);
    *out++ = static_cast<int8_t>((field ^ sign) - sign);
  }
}

// Transposes a square of 16 by 16 bytes, and flips some bits of each.
void transpose_bytes(const uint8_t* from, int64_t from_stride, uint8_t flip, int8_t* to,
                     int64_t to_stride) {
  const hn::FixedTag<uint8_t, kSquare> bytes;
  hn::Vec<decltype(bytes)> rows[2][kSquare];
  HWY_UNROLL(16)
  for (int i = 0; i < kSquare; ++i) rows[0][i] = hn::LoadU(bytes, from + i * from_stride);
  // Each round moves one bit of an element's row to its column, and one of its column to its row.
  HWY_UNROLL(4)
  for (int round = 0; round < 4; ++round) {
    const auto& in = rows[round % 2];
    auto& out = rows[1 - round % 2];
    HWY_UNROLL(8)
    for (int64_t i = 0; i < kSquare / 2; ++i) {
      out[2 * i] = hn::InterleaveLower(bytes, in[i], in[i + kSquare / 2]);
      out[2 * i + 1] = hn::InterleaveUpper(bytes, in[i], in[i + kSquare / 2]);
    }
  }
  HWY_UNROLL(16)
  for (int i = 0; i < kSquare; ++i) {
    hn::StoreU(hn::Xor(rows[0][i], hn::Set(bytes, flip)), bytes,
               reinterpret_cast<uint8_t*>(to + i * to_stride));
  }
}

bool has_terms(const Config& config) { return config.b.element != DType::kFloat32; }

int64_t padded_n(const Config& config) { return round_up(config.b.n, config.panel_columns); }

// In a cache entry, the terms of all padded columns follow the matrices.
int64_t terms_offset(const Config& config, int64_t count) {
  return config.packs_b ? count * config.matrix_bytes : 0;
}

// Of PanelSource::scratch.
int64_t panel_scratch_bytes(const Config& config) {
  if (!has_terms(config)) return 0;
  return round_up(config.panel_columns * config.padded_k + int64_t{kTailPadding}, kAlignment);
}

// `scratch` has panel_scratch_bytes for each thread.
void pack_matrices(const Config& config, const void* source, const BlockScales* blocks,
                   int64_t count, std::byte* packed, std::byte* scratch, ThreadPool* threads) {
  constexpr int64_t kWorkPerByte = 4;
  const RhsFormat& b = config.b;
  const int64_t nr = config.panel_columns;
  const int64_t panels = ceil_div(b.n, nr);
  const auto pack_panels = [&](int64_t begin, int64_t end, size_t thread) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t matrix = i / panels;
      const int64_t panel = i % panels;
      const int64_t first = matrix * b.k * b.n + panel * nr * (b.transposed ? b.stride : 1);
      auto* terms = reinterpret_cast<int32_t*>(packed + terms_offset(config, count));
      config.microkernel->rhs.pack(
          {config, source, first, std::min(nr, b.n - panel * nr), blocks,
           scratch + thread * panel_scratch_bytes(config)},
          config.packs_b ? packed + matrix * config.matrix_bytes + panel * config.panel_bytes
                         : nullptr,
          has_terms(config) ? terms + i * nr : nullptr);
    }
  };
  if (threads != nullptr) {
    threads->parallel_for(count * panels, nr * config.column_bytes * kWorkPerByte, pack_panels);
  } else {
    pack_panels(0, count * panels, 0);
  }
}

Digest key_of(const Config& config, const Digest& identity, int64_t count) {
  return layout_of(config).with(identity, count);
}

int64_t matrix_count(const Config& config, const Value& constant) {
  return constant.elements() / config.b.k / config.b.n;
}

// How often a column's term counts. Unsigned, because only the whole sum is known not to overflow.
uint32_t term_factor(const Config& config, uint8_t zero_point) {
  const std::optional<int32_t> origin = config.microkernel->lhs_origin;
  return origin && config.b.type == GemmType::kInt8 ? *origin - zero_point : 1;
}

// The terms of one matrix, with kColumnPadding.
int64_t padded_term_bytes(const Config& config) {
  return round_up((padded_n(config) + kColumnPadding) * int64_t{sizeof(int32_t)}, kAlignment);
}

}  // namespace

void pack_float_panel(const PanelSource& source, std::byte* packed, int32_t* /*terms*/) {
  const RhsFormat b = source.config.b;
  const int64_t nr = source.config.panel_columns;
  const int64_t column_step = b.transposed ? b.stride : 1;
  const int64_t k_step = b.transposed ? 1 : b.stride;
  const int64_t width = source.columns;
  const int64_t quad_width = width / kQuad * kQuad;
  const int64_t quad_k = b.k / kQuad * kQuad;
  const float* first = static_cast<const float*>(source.data) + source.first;
  auto* panel = reinterpret_cast<float*>(packed);
  for (int64_t k = 0; k < quad_k; k += kQuad) {
    for (int64_t n = 0; n < quad_width; n += kQuad) {
      const float* from = first + n * column_step + k * k_step;
      float* to = panel + k * nr + n;
      if (b.transposed) {
        transpose_quad(from, column_step, to, nr);
      } else {
        for (int64_t i = 0; i < kQuad; ++i) {
          std::memcpy(to + i * nr, from + i * k_step, kQuad * sizeof(float));
        }
      }
    }
  }
  for (int64_t k = quad_width == nr ? quad_k : 0; k < b.k; ++k) {
    for (int64_t n = k < quad_k ? quad_width : 0; n < nr; ++n) {
      panel[k * nr + n] = n < width ? first[n * column_step + k * k_step] : 0;
    }
  }
}

std::span<int8_t> PanelSource::int8_columns(int64_t count, int8_t padding) const {
  const RhsFormat b = config.b;
  const int64_t padded_k = config.padded_k;
  const int64_t k_step = b.transposed ? 1 : b.stride;
  const uint8_t flip = b.element == DType::kUint8 ? 128 : 0;
  const auto* stored = static_cast<const uint8_t*>(data);
  const std::span<int8_t> result(reinterpret_cast<int8_t*>(scratch), count * padded_k);
  if (columns < count || b.k < padded_k) std::ranges::fill(result, padding);
  const bool has_squares = !b.transposed && !kPackedTypes.contains(b.element);
  const int64_t square_columns = has_squares ? columns / kSquare * kSquare : 0;
  const int64_t square_k = b.k / kSquare * kSquare;
  for (int64_t c = 0; c < square_columns; c += kSquare) {
    for (int64_t k = 0; k < square_k; k += kSquare) {
      transpose_bytes(stored + first + k * k_step + c, k_step, flip, &result[c * padded_k + k],
                      padded_k);
    }
  }
  for (int64_t c = 0; c < columns; ++c) {
    const int64_t start = first + c * (b.transposed ? b.stride : 1);
    int8_t* out = &result[c * padded_k];
    if (b.element == DType::kInt8 && k_step == 1) {
      std::memcpy(out, stored + start, b.k);
    } else if (b.element == DType::kInt2) {
      widen<2>(stored, start, k_step, b.k, true, out);
    } else if (kPackedTypes.contains(b.element)) {
      widen<4>(stored, start, k_step, b.k, b.element == DType::kInt4, out);
    } else {
      for (int64_t k = c < square_columns ? square_k : 0; k < b.k; ++k) {
        out[k] = static_cast<int8_t>(stored[start + k * k_step] ^ flip);
      }
    }
  }
  return result;
}

void pack(const Config& config, const float* source, std::byte* packed, ThreadPool* threads) {
  pack_matrices(config, source, nullptr, 1, packed, nullptr, threads);
}

int64_t packed_integer_bytes(const Config& config) {
  return terms_offset(config, 1) + padded_term_bytes(config) + panel_scratch_bytes(config);
}

const int32_t* pack_integers(const Config& config, const void* source, uint8_t zero_point,
                             std::byte* packed) {
  std::byte* after_matrix = packed + terms_offset(config, 1);
  std::memset(after_matrix, 0, padded_term_bytes(config));
  pack_matrices(config, source, nullptr, 1, packed, after_matrix + padded_term_bytes(config),
                nullptr);
  auto* terms = reinterpret_cast<int32_t*>(after_matrix);
  const uint32_t factor = term_factor(config, zero_point);
  std::transform(terms, terms + config.b.n, terms,
                 [factor](int32_t term) { return static_cast<int32_t>(factor * term); });
  std::fill_n(terms + config.b.n, kColumnPadding, 0);  // A microkernel may write whole vectors.
  return terms;
}

Digest layout_of(const Config& config) {
  const Microkernel& microkernel = *config.microkernel;
  const RhsFormat& b = config.b;
  return digest_of(microkernel.rhs.name, microkernel.nr, microkernel.kr, b.k, b.n, b.stride,
                   b.transposed, b.segments);
}

Weights find_or_pack(WeightCache& cache, ThreadPool& threads, const Config& config,
                     const Digest& identity, int64_t count, FunctionRef<const void*()> source,
                     const std::function<BlockScales()>& blocks) {
  const Digest key = key_of(config, identity, count);
  const int64_t terms_at = terms_offset(config, count);
  const int64_t term_bytes = has_terms(config) ? count * padded_n(config) * sizeof(int32_t) : 0;
  const auto fill = [&](std::byte* to) {
    // Neither the padding of a last panel nor the gap after it need be written by packing.
    const int64_t whole_bytes = config.b.n / config.panel_columns * config.panel_bytes;
    for (int64_t at = 0; at < terms_at; at += config.matrix_bytes) {
      std::memset(to + at + whole_bytes, 0, config.matrix_bytes - whole_bytes);
    }
    std::memset(to + terms_at, 0, term_bytes);
    const BlockScales scales = blocks ? blocks() : BlockScales();
    const Buffer scratch(panel_scratch_bytes(config) * threads.size());
    pack_matrices(config, source(), &scales, count, to, scratch.data(), &threads);
  };
  return cache.find_or_create(key, WeightCache::Kind::kPacked, terms_at + term_bytes, fill);
}

Config constant_config(const KernelRequest& request, RhsFormat format, int64_t m,
                       const Value& constant) {
  const Config best(request, format, m);
  if (best.packs_b || format.in_place) return best;
  const int64_t most_rows = std::max(m, constant.constant->most_rows);
  const bool will_be_packed = Config(request, format, most_rows).packs_b;
  format.must_be_packed = true;
  const Config packed(request, format, m);
  const Digest key = key_of(packed, fingerprint(constant), matrix_count(packed, constant));
  return will_be_packed || request.weights.find(key) ? packed : best;
}

Weights pack_constant(const KernelRequest& request, const Config& config, const Value& constant) {
  return find_or_pack(request.weights, request.threads, config, fingerprint(constant),
                      matrix_count(config, constant), [&] { return constant.data; });
}

std::vector<int32_t> initial_sums(const Config& config, const Weights& packed, uint8_t zero_point,
                                  std::span<const int32_t> biases) {
  const RhsFormat& b = config.b;
  const auto* terms =
      reinterpret_cast<const int32_t*>(packed.data() + terms_offset(config, b.groups));
  const uint32_t factor = term_factor(config, zero_point);
  std::vector<int32_t> sums(b.groups * b.n + kColumnPadding);
  for (int64_t group = 0, c = 0; group < b.groups; ++group, terms += padded_n(config)) {
    for (int64_t i = 0; i < b.n; ++i, ++c) {
      sums[c] = static_cast<int32_t>((biases.empty() ? 0 : biases[c]) + factor * terms[i]);
    }
  }
  return sums;
}

}  // namespace keel::core::gemm
