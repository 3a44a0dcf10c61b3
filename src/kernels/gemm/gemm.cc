// The driver: walks the blocks that a Config describes, and hands each to the microkernel.
#include "src/kernels/gemm/gemm.h"

#include <algorithm>
#include <utility>

#include "src/kernels/gemm/driver.h"

namespace keel::core::gemm {
namespace {

bool is_float16(const Config& config) {
  return KEEL_HAS_FLOAT16_KERNELS != 0 && config.b.type == GemmType::kFloat16;
}

void copy_encodings(const Lhs& a, IndexRange rows, const PackedLhs& packed) {
  if (has_row_images(a)) {
    const quantized::Encoding* encodings = a.encodings + rows.begin;
    for (int64_t row = 0; row < rows.size(); ++row) {
      packed.zero_points[row] = encodings[row].zero_point;
      packed.scales[row] = encodings[row].scale;
    }
    return;
  }
  for (LineCursor line(a, rows); line.count() > 0; line.advance()) {
    const quantized::Encoding encoding = a.encodings[line.image()];
    std::fill_n(packed.zero_points + line.row(), line.count(), encoding.zero_point);
    std::fill_n(packed.scales + line.row(), line.count(), encoding.scale);
  }
}

// `rows` are at most mc. They are `is_packed` if the thread's last block had them too.
void multiply_packed(const Gemm& gemm, IndexRange rows, IndexRange columns, std::byte* scratch,
                     bool is_packed) {
  const Config& config = gemm.config;
  const LhsScratch at(config);
  const Block block{.rows = rows,
                    .columns = columns,
                    .a = {.data = scratch + at.data,
                          .stride = config.lhs_row_bytes,
                          .count = rows.size(),
                          .terms = reinterpret_cast<int32_t*>(scratch + at.terms),
                          .notes = scratch + at.notes,
                          .zero_points = reinterpret_cast<int32_t*>(scratch + at.zero_points),
                          .scales = reinterpret_cast<float*>(scratch + at.scales)}};
  if (!is_packed) {
    if (has_image_encodings(config.b.type)) copy_encodings(gemm.a, rows, block.a);
    config.microkernel->lhs.pack(gemm, rows, block.a);
  }
  config.microkernel->run(gemm, block);
  if (gemm.on_block != nullptr) (*gemm.on_block)(rows, columns);
}

void run_in_place(const Gemm& gemm, const Block& block) {
  constexpr int64_t kRowsPerCallback = 96;
  const auto run = gemm.config.microkernel->run;
  if (gemm.on_block == nullptr) return run(gemm, block);
  const int64_t turns = ceil_div(block.rows.size(), kRowsPerCallback);
  Block some = block;
  for (int64_t turn = 0; turn < turns; ++turn) {
    const IndexRange part = part_of(block.rows.size(), turns, turn);
    some.rows = {block.rows.begin + part.begin, block.rows.begin + part.end};
    run(gemm, some);
    (*gemm.on_block)(some.rows, some.columns);
  }
}

// K is cut between segments, or within the only one.
int64_t k_units(const Lhs& a) { return a.segments.size() > 1 ? std::ssize(a.segments) : a.k; }

// Later passes add to the earlier ones, whose results are still in the cache.
template <typename T>
void run_in_passes(const Gemm& gemm, Block block, int64_t passes, bool is_read_once) {
  constexpr int64_t kUnrolledSteps = 4;
  const bool has_segments = gemm.a.segments.size() > 1;
  const int64_t unit_bytes = (has_segments ? gemm.a.k : 1) * gemm.config.k_bytes;
  const int64_t next_block = block.prefetch_bytes;
  for (int64_t index = 0; index < passes; ++index) {
    const IndexRange part =
        part_of(k_units(gemm.a), passes, index, has_segments ? 1 : kUnrolledSteps);
    Gemm pass = gemm;
    if (has_segments) {
      pass.a.segments = gemm.a.segments.subspan(part.begin, part.size());
    } else {
      pass.a.data = static_cast<const T*>(gemm.a.data) + part.begin;
      pass.a.k = part.size();
    }
    pass.b = static_cast<const std::byte*>(gemm.b) + part.begin * unit_bytes;
    f32::EpilogueOf<T> epilogue(index == 0 ? gemm.epilogue_of<T>().bias() : nullptr);
    if (index > 0) epilogue.add(static_cast<T*>(gemm.c), gemm.c_stride, gemm.config.b.n);
    if (index == passes - 1) {
      for (const auto& step : gemm.epilogue_of<T>().steps()) epilogue.then(step);
      block.prefetch_bytes = next_block == 0 ? 0 : next_block - part.begin * unit_bytes;
    } else {
      pass.on_block = nullptr;
      block.prefetch_bytes = is_read_once ? 0 : part.size() * unit_bytes;
    }
    pass.set_epilogue(epilogue);
    run_in_place(pass, block);
  }
}

// Cuts B into blocks that stay in L2 while the rows of A pass by.
void multiply_in_place(const Gemm& gemm, IndexRange rows, IndexRange columns) {
  const Config& config = gemm.config;
  const Blocking& blocking = config.blocking;
  const TileShape tile = tile_shape(config, rows.size());
  Block block{.rows = rows, .columns = columns, .tile_columns = tile.columns};
  const bool is_read_once = rows.size() <= tile.rows;
  const bool is_small =
      gemm.next_b_bytes == 0 && columns.size() * config.column_bytes <= blocking.rhs_block_bytes;
  if (config.is_one_pass() && (is_read_once || is_small)) return run_in_place(gemm, block);

  const int64_t nr = config.panel_columns;
  const int64_t passes =
      config.is_one_pass() ? 1 : std::min(ceil_div(config.b.k, blocking.kc), k_units(gemm.a));
  const int64_t nc = round_up(
      ceil_div(blocking.rhs_block_bytes, ceil_div(config.column_bytes, passes)), tile.columns);
  const auto bytes_of = [&](int64_t count) { return count / nr * config.panel_bytes; };
  for (int64_t begin = columns.begin; begin < columns.end; begin = block.columns.end) {
    if (begin + nc + nr >= columns.end) {  // A lone last panel joins the block before it.
      block.columns = {begin, columns.end};
      block.prefetch_bytes =
          gemm.next_b_bytes == 0 ? 0 : gemm.next_b_bytes - bytes_of(begin - columns.begin);
    } else {
      block.columns = {begin, begin + nc};
      block.prefetch_bytes = is_read_once ? 0 : bytes_of(nc);
    }
    if (passes == 1) {
      run_in_place(gemm, block);
    } else if (is_float16(config)) {
      run_in_passes<f32::Half>(gemm, block, passes, is_read_once);
    } else {
      run_in_passes<float>(gemm, block, passes, is_read_once);
    }
  }
}

struct ElementBytes {
  int64_t a;
  int64_t c;
};

ElementBytes element_bytes_of(GemmType type) {
  switch (type) {
    case GemmType::kInt8: return {1, 1};
    case GemmType::kFloat16:
    case GemmType::kInt16: return {2, 2};
    case GemmType::kDynamicInt8:
    case GemmType::kDynamicLowBit: return {1, 4};
    case GemmType::kDynamicInt16: return {2, 4};
    default: return {4, 4};
  }
}

void multiply_part(const Gemm& gemm, int64_t group, IndexRange rows, IndexRange columns,
                   std::byte* scratch, bool is_packed) {
  if (rows.size() <= 0 || columns.size() <= 0) return;
  const auto run = [&](const Gemm& one) {
    if (packs_a(one.config)) {
      multiply_packed(one, rows, columns, scratch, is_packed);
    } else {
      multiply_in_place(one, rows, columns);
    }
  };
  if (group == 0) return run(gemm);

  const int64_t column = group * gemm.config.b.n;
  const ElementBytes bytes = element_bytes_of(gemm.config.b.type);
  Gemm one = gemm;
  one.a.data = static_cast<const std::byte*>(gemm.a.data) + group * gemm.a.k * bytes.a;
  one.b = static_cast<const std::byte*>(gemm.b) + group * gemm.config.matrix_bytes;
  one.c = static_cast<std::byte*>(gemm.c) + column * bytes.c;
  one.epilogue = gemm.epilogue.from_column(column);
  f32::EpilogueOf<f32::Half> half_epilogue;
  if (is_float16(gemm.config)) {
    half_epilogue = gemm.half_epilogue->from_column(column);
    one.set_epilogue(half_epilogue);
  }
  IntegerEpilogue epilogue{};
  if (gemm.integer_epilogue != nullptr) {
    epilogue = *gemm.integer_epilogue;
    const auto advance = [&](auto*&... arrays) {
      ((arrays += arrays != nullptr ? column : 0), ...);
    };
    advance(epilogue.initial_sums, epilogue.scales, epilogue.biases, epilogue.addend,
            epilogue.wide_scales, epilogue.wide_biases);
    one.integer_epilogue = &epilogue;
  }
  const auto report = [&](IndexRange some, IndexRange part) {
    (*gemm.on_block)(some, {column + part.begin, column + part.end});
  };
  const BlockCallback on_block = report;
  if (gemm.on_block != nullptr) one.on_block = &on_block;
  run(one);
}

}  // namespace

IndexRange part_of(int64_t count, int64_t parts, int64_t index, int64_t unit) {
  const int64_t units = ceil_div(count, unit);
  return {std::min(units * index / parts * unit, count),
          std::min(units * (index + 1) / parts * unit, count)};
}

void multiply(const Gemm& gemm) {
  const Config& config = gemm.config;
  if (!packs_a(config) && config.b.groups == 1 && gemm.m > 0) {
    return multiply_in_place(gemm, {0, gemm.m}, {0, config.b.n});
  }
  // Small layers are over so soon that the loops below count.
  if (packs_a(config) && config.b.groups == 1 && gemm.m == 1) {
    return multiply_packed(gemm, {0, 1}, {0, config.b.n}, gemm.scratch, false);
  }
  const int64_t mc = packs_a(config) ? config.blocking.mc : gemm.m;
  for (int64_t row = 0; row < gemm.m; row += mc) {
    for (int64_t group = 0; group < config.b.groups; ++group) {
      multiply_part(gemm, group, {row, std::min(row + mc, gemm.m)}, {0, config.b.n}, gemm.scratch,
                    false);
    }
  }
}

void multiply(const Gemm& gemm, ThreadPool& threads) {
  const Config& config = gemm.config;
  const BlockGrid& grid = config.grid;
  const int64_t groups = config.b.groups;
  const int64_t blocks = grid.row_blocks * groups * grid.column_blocks;
  if (blocks == 1 || !threads.is_worth_threads(static_cast<double>(config.work)))
    return multiply(gemm);

  const auto scratch_of = [&](size_t thread) {
    return gemm.scratch + thread * config.scratch_bytes;
  };
  const auto packed_band = [&](size_t thread) -> int64_t& {
    return *reinterpret_cast<int64_t*>(scratch_of(thread));
  };
  const bool packs = packs_a(config);
  for (size_t thread = 0; packs && thread < threads.size(); ++thread) packed_band(thread) = -1;
  // A thread takes neighbouring blocks as one: along a band of rows, or down rows that it does not
  // have to pack.
  const bool joins_rows = !packs && blocks == grid.row_blocks;
  const auto run_blocks = [&](int64_t begin, int64_t end, size_t thread) {
    for (int64_t i = begin; i < end;) {
      const int64_t band = i / grid.column_blocks;
      const int64_t part = i % grid.column_blocks;
      const int64_t down = joins_rows ? end - i : 1;
      const int64_t across = std::min(grid.column_blocks - part, end - i);
      const auto join = [](int64_t size, int64_t parts, int64_t first, int64_t count,
                           int64_t unit) {
        return IndexRange{part_of(size, parts, first, unit).begin,
                          part_of(size, parts, first + count - 1, unit).end};
      };
      multiply_part(gemm, band % groups,
                    join(gemm.m, grid.row_blocks, band / groups, down, grid.row_unit),
                    join(config.b.n, grid.column_blocks, part, across, grid.column_unit),
                    scratch_of(thread), packs && std::exchange(packed_band(thread), band) == band);
      i += down * across;
    }
  };
  threads.parallel_for(blocks, ceil_div(config.work, blocks), run_blocks);
}

}  // namespace keel::core::gemm
