#include "src/kernels/attention/decoder/kernels.h"

#include <algorithm>
#include <array>
#include <vector>

#include "src/kernels/attention/decoder/task.h"
#include "src/kernels/common/scratch_layout.h"
#include "subgraph_builder/ops/definition.h"

namespace keel::core::decoder {
namespace {

using Fused = DecoderAttentionAttributes;

class KeptKeysFinder {
 public:
  KeptKeysFinder(KeptKeysAttributes attributes, const KernelRequest& node)
      : a_(std::move(attributes)), may_hide_(node.optimizations.enabled("masked-keys")) {}

  int64_t row_count() const { return a_.row_count(); }
  int64_t row_words() const { return KeptKeys::words_for(a_.mask.columns); }
  // The first row of the matrix at that offset.
  int64_t first_row_of(int64_t offset) const {
    const std::vector<int64_t>& offsets = a_.mask.offsets;
    return (std::ranges::lower_bound(offsets, offset) - offsets.begin()) * a_.mask.rows;
  }

  // `mask` may be null.
  void find(const std::byte* mask, uint64_t* words, ThreadPool& threads) const {
    const StridedMatrices& m = a_.mask;
    threads.parallel_for(row_count(), 4 * m.columns, [&](int64_t begin, int64_t end, size_t) {
      for (int64_t row = begin; row < end; ++row) {
        const int64_t offset = m.offsets[row / m.rows] + row % m.rows * m.row_stride;
        find_kept_keys(a_.rule, mask != nullptr ? mask + offset * a_.rule.element_bytes() : nullptr,
                       m.columns, may_hide_, words + row * row_words());
      }
    });
  }

 private:
  KeptKeysAttributes a_;
  bool may_hide_;
};

// How many neighbouring heads have the same keys and values.
int64_t heads_per_group(const Fused& a) {
  const auto heads = std::ssize(a.query.offsets);
  const auto are_alike = [&](int64_t first, int64_t second) {
    return std::ranges::all_of(a.segments, [&](const Fused::Segment& segment) {
      return segment.keys.offsets[first] == segment.keys.offsets[second] &&
             segment.values.offsets[first] == segment.values.offsets[second];
    });
  };
  int64_t size = 1;
  while (size < heads && are_alike(0, size)) ++size;
  if (heads % size != 0) return 1;
  for (int64_t head = 0; head < heads; ++head) {
    if (!are_alike(head, head - head % size)) return 1;
  }
  return size;
}

// The heads of a group are computed together, so that their keys are read once. A group's queries
// are ordered by row and then by head, which puts those with like masks side by side.
class Attention {
 public:
  Attention(const Fused& a, const KernelRequest& node)
      : a_(a),
        finder_(distinct_rows(a.mask, a.rule), node),
        depth_(a.query.columns),
        width_(a.output.columns),
        group_heads_(heads_per_group(a)),
        groups_(std::ssize(a.query.offsets) / group_heads_),
        group_queries_(group_heads_ * a.query.rows) {
    for (const int64_t offset : a.mask.offsets) kept_rows_.push_back(finder_.first_row_of(offset));
    if (!node.has_input(Fused::kKeptKeys))
      own_kept_keys_ = scratch_.add<uint64_t>(finder_.row_count() * finder_.row_words());
    work_area_ = scratch_.add<float>(
        is_streamed() ? stream_scratch_floats(depth_) : tile_scratch_floats(depth_, width_),
        node.threads.size());
    if (is_streamed()) {
      partials_ = scratch_.add<float>(
          checked_mul(groups_ * ceil_div(a.mask.columns, kKeysInChunk), chunk_floats()));
    }
  }

  size_t scratch_bytes() const { return scratch_.bytes(); }

  void operator()(const KernelCall& call) const {
    const auto* kept = call.input<uint64_t>(Fused::kKeptKeys);
    if (kept == nullptr) {
      finder_.find(call.input(Fused::kMask), own_kept_keys_.in(call), call.threads);
      kept = own_kept_keys_.in(call);
    }
    IndexRange keys{a_.mask.columns, 0};
    bool has_level_rows = false;
    for (int64_t row = 0; row < finder_.row_count(); ++row) {
      const KeptKeys of_row(kept + row * finder_.row_words());
      keys = {std::min(keys.begin, of_row.begin()), std::max(keys.end, of_row.end())};
      has_level_rows |= of_row.effect() == MaskEffect::kLevels;
    }
    if (is_streamed()) {
      run_chunks(call, kept, keys);
    } else {
      run_tiles(call, kept, keys);
      if (has_level_rows) run_level_rows(call, kept);
    }
  }

 private:
  bool is_streamed() const { return group_queries_ <= kMostStreamedQueries; }
  int64_t chunk_floats() const { return group_queries_ * partial_floats(width_); }

  void run_tiles(const KernelCall& call, const uint64_t* kept, IndexRange keys) const {
    const int64_t size = queries_in_tile();
    const int64_t tiles = ceil_div(group_queries_, size);
    const int64_t work = 2 * std::min(size, group_queries_) * keys.size() * (depth_ + width_);
    call.threads.parallel_for(
        groups_ * tiles, work, [&](int64_t begin, int64_t end, size_t thread) {
          for (int64_t i = begin; i < end; ++i) {
            std::array<Query, kMostQueriesInTile> queries;
            size_t count = 0;
            for (int64_t q = i % tiles * size; q < std::min((i % tiles + 1) * size, group_queries_);
                 ++q) {
              queries[count] = locate(call, kept, i / tiles, q);
              if (queries[count].kept.effect() != MaskEffect::kLevels) ++count;
            }
            if (count != 0)
              with_task(call, i / tiles, {queries.data(), count}, thread, attend_in_lanes);
          }
        });
  }

  // Those of a group have one result. The padding of a prefill is often masked so.
  void run_level_rows(const KernelCall& call, const uint64_t* kept) const {
    const int64_t work = 2 * a_.mask.columns * (depth_ + width_);
    call.threads.parallel_for(groups_, work, [&](int64_t begin, int64_t end, size_t thread) {
      for (int64_t group = begin; group < end; ++group) {
        const float* result = nullptr;
        for (int64_t q = 0; q < group_queries_; ++q) {
          const Query query = locate(call, kept, group, q);
          if (query.kept.effect() != MaskEffect::kLevels) continue;
          if (result == nullptr) {
            with_task(call, group, {&query, 1}, thread, attend_in_lanes);
          } else {
            std::copy_n(result, width_, query.output);
          }
          result = query.output;
        }
      }
    });
  }

  // The chunks do not depend on the threads, so neither does the result.
  void run_chunks(const KernelCall& call, const uint64_t* kept, IndexRange keys) const {
    const int64_t first_chunk = keys.begin / kKeysInChunk;
    const int64_t chunks = ceil_div(keys.end, kKeysInChunk) - first_chunk;
    float* partials = partials_.in(call);
    const int64_t work =
        keys.size() / chunks * (depth_ + width_) * (2 * group_queries_ + int64_t{sizeof(float)});
    call.threads.parallel_for(
        groups_ * chunks, work, [&](int64_t begin, int64_t end, size_t thread) {
          for (int64_t i = begin; i < end; ++i) {
            std::array<Query, kMostStreamedQueries> queries;
            for (int64_t q = 0; q < group_queries_; ++q)
              queries[q] = locate(call, kept, i / chunks, q);
            with_task(call, i / chunks, std::span(queries).first(group_queries_), thread,
                      [&](const Task& task) {
                        attend_to_chunk(task, first_chunk + i % chunks,
                                        partials + i * chunk_floats());
                      });
          }
        });
    for (int64_t group = 0; group < groups_; ++group) {
      const float* of_group = partials + group * chunks * chunk_floats();
      for (int64_t q = 0; q < group_queries_; ++q) {
        merge_chunks({of_group + q * partial_floats(width_), chunk_floats(), 1}, chunks, width_,
                     locate(call, kept, group, q).output);
      }
    }
  }

  Query locate(const KernelCall& call, const uint64_t* kept, int64_t group, int64_t index) const {
    const int64_t head = group * group_heads_ + index % group_heads_;
    const int64_t row = index / group_heads_;
    const auto in = [&](const StridedMatrices& m) { return m.offsets[head] + row * m.row_stride; };
    const std::byte* mask = call.input(Fused::kMask);
    const int64_t kept_row = kept_rows_[head] + (a_.mask.row_stride != 0 ? row : 0);
    return {call.input<float>(Fused::kQuery) + in(a_.query), call.output<float>() + in(a_.output),
            mask != nullptr ? mask + in(a_.mask) * a_.rule.element_bytes() : nullptr,
            KeptKeys(kept + kept_row * finder_.row_words())};
  }

  template <typename Run>
  void with_task(const KernelCall& call, int64_t group, std::span<const Query> queries,
                 size_t thread, const Run& run) const {
    const auto matrix = [&](size_t input, const StridedMatrices& m) {
      return Matrix<const float>{call.input<float>(input) + m.offsets[group * group_heads_],
                                 m.rows > 1 ? m.row_stride : 1,
                                 m.columns > 1 ? m.column_stride : 1};
    };
    std::array<Segment, Fused::kMostSegments> segments;
    int64_t first_key = 0;
    for (size_t s = 0; s < a_.segments.size(); ++s) {
      const auto& [keys, values] = a_.segments[s];
      segments[s] = {{first_key, first_key + keys.columns},
                     matrix(Fused::keys_input(s), keys).transposed(),
                     matrix(Fused::values_input(s), values)};
      first_key += keys.columns;
    }
    run(Task{.queries = queries,
             .segments = std::span(segments).first(a_.segments.size()),
             .depth = depth_,
             .width = width_,
             .scale = a_.scale,
             .cap = a_.cap,
             .rule = a_.rule,
             .scratch = work_area_.in(call, thread)});
  }

  Fused a_;
  KeptKeysFinder finder_;
  int64_t depth_;
  int64_t width_;
  int64_t group_heads_;
  int64_t groups_;
  int64_t group_queries_;
  std::vector<int64_t> kept_rows_;  // For each head, which KeptKeys are those of its first row.
  ScratchLayout scratch_;
  ScratchArray<uint64_t> own_kept_keys_;
  ScratchArray<float> work_area_;
  ScratchArray<float> partials_;
};

}  // namespace

Kernel attention(const KernelRequest& node) {
  const auto* attributes = find_fused<Fused>(node.node());
  if (attributes == nullptr) return {};
  Attention kernel(*attributes, node);
  const size_t scratch = kernel.scratch_bytes();
  return {.run = std::move(kernel), .scratch_bytes = scratch};
}

Kernel kept_keys(const KernelRequest& node) {
  const auto* attributes = find_fused<KeptKeysAttributes>(node.node());
  if (attributes == nullptr) return {};
  return {[finder = KeptKeysFinder(*attributes, node)](const KernelCall& call) {
    finder.find(call.input(0), call.output<uint64_t>(), call.threads);
  }};
}

}  // namespace keel::core::decoder
