// Decides how a GEMM is cut into blocks, for the target's caches and for the threads.
#include <algorithm>

#include "src/kernels/gemm/driver.h"
#include "subgraph_builder/passes/layer_precisions.h"

namespace keel::core::gemm {
namespace {

int64_t estimate_work(const Microkernel& microkernel, const RhsFormat& b, int64_t m) {
  const int64_t columns = b.groups * b.n;
  if (b.type == GemmType::kFloat32 || b.type == GemmType::kBfloat16) {
    // With few rows, the time goes into reading B.
    return 2 * std::max<int64_t>(m, 4) * b.k * columns;
  }
  if (b.type == GemmType::kFloat16) return std::max<int64_t>(m, 4) * b.k * columns;
  if (b.type == GemmType::kDynamicInt16 || b.type == GemmType::kDynamicLowBit) {
    return m * b.k * columns;
  }
  // Two multiply-adds of bytes take the time of one operation. A lone row takes as long as a few, a
  // lone column as long as a vector, and the epilogue as long as a few steps of K. Floats are four
  // times the bytes to move between cores, so it takes more work to make up for that.
  // VNNI does twice as many again, unless it waits for the weights of a few rows.
  const bool is_doubled = m > 3 && microkernel.needs.has(Feature::kAvx512Vnni);
  return std::max<int64_t>(m, 2) * (b.k + 8) * b.groups * round_up(b.n, 8) /
         (b.type == GemmType::kDynamicInt8 && m > 3 ? 4 : 2) / (is_doubled ? 2 : 1);
}

Blocking choose_blocking(const Target& target, const Parameters& parameters) {
  const int64_t kibibytes = parameters.get(Parameter::kBlock);
  const int64_t kc = parameters.get(Parameter::kDepth);
  return {.tile_vectors = parameters.get(Parameter::kTile),
          .l1_bytes = target.l1_bytes,
          .prefers_many_streams = target.prefers_many_streams,
          // Two blocks of B, one in use and one on its way, take half of L2.
          .rhs_block_bytes = kibibytes != 0 ? kibibytes * 1024 : target.l2_bytes / 4,
          // Six rows of floats this long, a tile's, nearly fill L1. No pass may be empty.
          .kc = std::max<int64_t>(kc != 0 ? kc : target.l1_bytes * 9 / 256, 16)};
}

// Each thread reads all of the operand that is not divided, so the larger one is divided first.
BlockGrid grid_in_place(const Config& config, int64_t m, int64_t threads) {
  const int64_t n = config.b.n;
  const int64_t nr = config.panel_columns;
  if (config.b.groups > 1 || threads == 1) return {};
  int64_t across = 1;
  for (int64_t more = 2; more <= threads && more * 2 * nr <= n; ++more) {
    if (threads % more == 0 && n / more * 2 > m * across / threads) across = more;
  }
  const int64_t down = threads / across;
  // The pieces of a thread's part are whole tiles, and each piece of rows reads all its B again.
  constexpr int64_t kRowUnit = 12;
  constexpr int64_t kFewestPieceRows = 24;
  const int64_t tile_columns = tile_shape(config, m / down).columns;
  const int64_t pieces =
      std::clamp<int64_t>(across > 1 ? n / across / tile_columns : m / down / kFewestPieceRows, 1,
                          pieces_per_thread(static_cast<double>(config.work), threads));
  if (across > 1) return {down, 1, across * pieces, pieces > 1 ? tile_columns : nr};
  return {down * pieces, pieces > 1 ? kRowUnit : 1, 1, nr};
}

// A block of rows is packed once and then meets every panel. It should stay in L1 if B stays in L2,
// and in L2 if B must come from afar for each block.
BlockGrid grid_packed(const Config& config, int64_t m, int64_t threads, const Target& target) {
  // With so many rows for each thread, reading all of B costs it little.
  constexpr int64_t kRowsThatHideB = 48;
  constexpr int64_t kSmallestPiece = 500'000;  // In the operations that ThreadPool counts.
  constexpr int64_t kMostPiecesPerThread = 24;
  const int64_t mr = config.microkernel->mr;
  const int64_t n = config.b.n;
  const int64_t l1_share = target.l1_bytes * 3 / 8;
  const int64_t l2_share = target.l2_bytes * 3 / 8;
  const bool is_small = n * config.column_bytes <= l2_share;
  const int64_t most_rows = is_small
                                ? std::clamp<int64_t>(l1_share / config.lhs_row_bytes, 32, 256)
                                : std::clamp<int64_t>(l2_share / config.lhs_row_bytes, 16, 160);
  // Threads that share the rows each read all of B, and those that share the columns each pack all
  // the rows.
  const int64_t tile_columns = tile_shape(config, m).columns;
  const int64_t tiles = ceil_div(n, tile_columns);
  const bool shares_columns =
      m < 16 * threads || (!is_small && 2 * m <= n && m < kRowsThatHideB * threads);
  int64_t across = shares_columns ? std::min(threads, tiles) : 1;
  const int64_t down =
      std::min(round_up(ceil_div(m, most_rows), ceil_div(threads, across)), ceil_div(m, mr));
  // Finer blocks let a faster thread take work from a slower one.
  const int64_t pieces =
      std::min(config.work / kSmallestPiece, threads * kMostPiecesPerThread) / (down * across);
  if (threads > 1 && pieces > 1 && tiles >= 2 * across) {
    across *= std::min(pieces, tiles / across);
  }
  return {down, mr, across, tile_columns};
}

const Microkernel& best_microkernel(const Target& target, const RhsFormat& format, int64_t m) {
  const Microkernel* best = choose_microkernel(target, format, m);
  if (best == nullptr) fail(KEEL_UNSUPPORTED, "no microkernel takes these operands");
  return *best;
}

}  // namespace

int64_t pieces_per_thread(double work, size_t threads) {
  constexpr double kSmallestPiece = 1e6;
  constexpr double kMostPieces = 32;
  return static_cast<int64_t>(
      std::clamp(work / static_cast<double>(threads) / kSmallestPiece, 1.0, kMostPieces));
}

GemmType float_type_for(const KernelRequest& request, RhsFormat weights) {
  weights.type = GemmType::kBfloat16;
  const bool gains =
      precision_of(request.node(), request.optimizations).precision == KEEL_PRECISION_BFLOAT16 &&
      choose_microkernel(request.target, weights, 1) != nullptr;
  return gains ? GemmType::kBfloat16 : GemmType::kFloat32;
}

Config::Config(const KernelRequest& request, const RhsFormat& format, int64_t m)
    : Config(best_microkernel(request.target, format, m), format, m, request.target,
             request.threads, request.parameters) {}

Config::Config(const Microkernel& chosen, const RhsFormat& format, int64_t m, const Target& target,
               const ThreadPool& threads, const Parameters& parameters)
    : microkernel(&chosen),
      b(format),
      padded_k(round_up(format.k, chosen.kr)),
      packs_b(!format.in_place && chosen.rhs.panel_bytes != nullptr),
      panel_columns(chosen.nr),
      work(estimate_work(chosen, format, m)),
      blocking(choose_blocking(target, parameters)) {
  if (b.type == GemmType::kFloat16) blocking.kc = std::min(blocking.kc, kLongestFloat16Sum);
  if (packs_b) {
    panel_bytes = chosen.rhs.panel_bytes(*this);
    k_bytes = chosen.rhs.k_bytes;
    matrix_bytes = round_up(checked_mul(ceil_div(b.n, chosen.nr), panel_bytes), kAlignment);
    column_bytes = ceil_div(panel_bytes, chosen.nr);
  } else {
    const auto element = static_cast<int64_t>(element_bytes(b.element));
    panel_bytes = chosen.nr * (b.transposed ? b.stride : 1) * element;
    k_bytes = b.transposed ? 0 : b.stride * element;
    column_bytes = b.k * element;
    matrix_bytes = b.n * column_bytes;
  }
  const int64_t workers = threads.is_worth_threads(static_cast<double>(work)) ? threads.size() : 1;
  if (!packs_a(*this)) {
    grid = grid_in_place(*this, m, workers);
    return;
  }
  k_bytes = 0;
  lhs_row_bytes = chosen.lhs.row_bytes(*this);
  if (chosen.lhs.note_bytes != nullptr) lhs_note_bytes = chosen.lhs.note_bytes(*this);
  m = std::max<int64_t>(m, 1);
  grid = grid_packed(*this, m, workers, target);
  blocking.mc = ceil_div(ceil_div(m, chosen.mr), grid.row_blocks) * chosen.mr;
  scratch_bytes = LhsScratch(*this).end;
}

ParameterSet Config::tunable() const {
  const auto least = [](Parameter parameter) -> int64_t { return candidate_values(parameter)[0]; };
  ParameterSet set = 0;
  if (microkernel->tile_for != nullptr && b.n > 2 * panel_columns) set |= bit(Parameter::kTile);
  if (k_bytes == 0) return set;
  if (b.n * column_bytes / 1024 > least(Parameter::kBlock)) set |= bit(Parameter::kBlock);
  if (b.k > least(Parameter::kDepth)) set |= bit(Parameter::kDepth);
  return set;
}

}  // namespace keel::core::gemm
