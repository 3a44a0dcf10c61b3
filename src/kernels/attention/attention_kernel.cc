#include "src/kernels/attention/attention_kernel.h"

#include <algorithm>
#include <array>

#include "base/arithmetic.h"
#include "src/kernels/attention/decoder/kernels.h"
#include "src/kernels/attention/fused_nodes.h"
#include "src/kernels/attention/moments_kernel.h"
#include "src/kernels/attention/rms_norm.h"
#include "src/kernels/attention/rotary_embedding.h"
#include "src/kernels/attention/row_functions.h"
#include "src/kernels/gemm/gemm.h"
#include "subgraph_builder/ops/definition.h"

namespace keel::core {
namespace f32 {
namespace {

using gemm::IndexRange;

constexpr int64_t kRowUnit = 12;  // A multiple of the usual tiles' rows.
constexpr int64_t kMostBlockRows = 96;
constexpr int64_t kFewestRowsToPack = 8;

// A block of scores should stay in L2 beside the keys and values that pass through it.
int64_t choose_block_rows(int64_t length, const KernelRequest& node) {
  const int64_t block_floats = node.target.l2_bytes * 3 / 16 / int64_t{sizeof(float)};
  const int64_t units = node.parameters.get(Parameter::kBand);
  return std::clamp(
      (units != 0 ? units : std::min<int64_t>(block_floats / length / kRowUnit, 4)) * kRowUnit,
      kRowUnit, kMostBlockRows);
}

// For one query, keys that lie one after another are the rows of the GEMM, and the query its B.
bool swaps_operands(const AttentionAttributes& a) {
  return a.query.rows == 1 && a.keys.columns > 1 && a.keys.column_stride != 1;
}

gemm::RhsFormat format_for_scores(const AttentionAttributes& a) {
  const int64_t k = a.keys.rows;
  if (swaps_operands(a)) return {.k = k, .n = 1, .stride = k, .transposed = true, .in_place = true};
  const bool by_key = a.keys.columns > 1 && a.keys.column_stride != 1;
  return {.k = k,
          .n = a.keys.columns,
          .stride = by_key ? a.keys.column_stride : a.keys.row_stride,
          .transposed = by_key,
          .in_place = !by_key && a.query.rows < kFewestRowsToPack};
}

// Works on a few rows of one head at a time, so the matrix of scores never exists.
class Attention {
 public:
  Attention(const AttentionAttributes& a, const KernelRequest& node)
      : a_(a),
        rows_(a.query.rows),
        length_(a.keys.columns),
        score_stride_(round_up(length_, kAlignment / sizeof(float))),
        block_rows_(std::min(rows_, choose_block_rows(length_, node))),
        blocks_(ceil_div(rows_, block_rows_)),
        keys_(node, format_for_scores(a), swaps_operands(a) ? length_ : block_rows_),
        values_(node,
                {.k = length_,
                 .n = a.values.columns,
                 .stride = a.values.row_stride,
                 .transposed = false,
                 .in_place = rows_ < kFewestRowsToPack},
                block_rows_),
        keys_at_(std::max(keys_.scratch_bytes, values_.scratch_bytes)),
        values_at_(keys_at_ + (keys_.packs_b ? keys_.matrix_bytes : 0)),
        scores_at_(values_at_ + (values_.packs_b ? values_.matrix_bytes : 0)) {}

  size_t scratch_bytes_per_thread() const {
    return scores_at_ + block_rows_ * score_stride_ * sizeof(float);
  }

  void operator()(const KernelCall& call) const {
    const auto heads = static_cast<int64_t>(a_.query.offsets.size());
    constexpr int64_t kSoftmaxWork = 32;
    const int64_t work = block_rows_ * length_ * (2 * (keys_.b.k + values_.b.n) + kSoftmaxWork);
    call.threads.parallel_for(heads * blocks_, work,
                              [&](int64_t begin, int64_t end, size_t thread) {
                                while (begin < end) {
                                  const int64_t head = begin / blocks_;
                                  const int64_t stop = std::min(end, (head + 1) * blocks_);
                                  run_head(call, head,
                                           {begin % blocks_ * block_rows_,
                                            std::min(rows_, (stop - head * blocks_) * block_rows_)},
                                           call.scratch + thread * scratch_bytes_per_thread());
                                  begin = stop;
                                }
                              });
  }

 private:
  void run_head(const KernelCall& call, int64_t head, IndexRange rows, std::byte* scratch) const {
    const float* query = call.input<float>(0) + a_.query.offsets[head];
    const float* keys = call.input<float>(1) + a_.keys.offsets[head];
    const float* values = call.input<float>(2) + a_.values.offsets[head];
    const float* mask =
        a_.mask.offsets.empty() ? nullptr : call.input<float>(3) + a_.mask.offsets[head];
    const auto prepare = [&](const gemm::Config& config, const float* b, size_t at) -> const void* {
      if (!config.packs_b) return b;
      gemm::pack(config, b, scratch + at);
      return scratch + at;
    };
    const void* key_matrix = prepare(keys_, keys, keys_at_);
    const void* value_matrix = prepare(values_, values, values_at_);
    auto* scores = reinterpret_cast<float*>(scratch + scores_at_);
    std::array<float, kMostBlockRows> reciprocals{};

    for (int64_t row = rows.begin; row < rows.end; row += block_rows_) {
      const int64_t count = std::min(block_rows_, rows.end - row);
      gemm::Gemm scoring{.config = keys_,
                         .m = count,
                         .a = {query + row * a_.query.row_stride, a_.query.row_stride, keys_.b.k},
                         .b = key_matrix,
                         .c = scores,
                         .c_stride = score_stride_,
                         .scratch = scratch};
      if (swaps_operands(a_)) {
        scoring.m = length_;
        scoring.a = {keys, a_.keys.column_stride, keys_.b.k};
        scoring.b = query;
        scoring.c_stride = 1;
      }
      gemm::multiply(scoring);
      exponentiate_rows(
          {scores, count, length_, score_stride_, a_.scale,
           mask != nullptr ? mask + row * a_.mask.row_stride : nullptr, a_.mask.row_stride},
          reciprocals.data());
      float* output = call.output<float>() + a_.output.offsets[head] + row * a_.output.row_stride;
      gemm::multiply({.config = values_,
                      .m = count,
                      .a = {scores, score_stride_, length_},
                      .b = value_matrix,
                      .c = output,
                      .c_stride = a_.output.row_stride,
                      .scratch = scratch});
      scale_rows(output, count, values_.b.n, a_.output.row_stride, reciprocals.data());
    }
  }

  AttentionAttributes a_;
  int64_t rows_;
  int64_t length_;
  int64_t score_stride_;
  int64_t block_rows_;
  int64_t blocks_;
  gemm::Config keys_;
  gemm::Config values_;
  size_t keys_at_;  // In a thread's scratch, which begins with that of the GEMMs.
  size_t values_at_;
  size_t scores_at_;
};

Kernel attention(const KernelRequest& node) {
  const auto* attributes = find_fused<AttentionAttributes>(node.node());
  if (attributes == nullptr) return {};
  Attention kernel(*attributes, node);
  const size_t scratch = kernel.scratch_bytes_per_thread() * node.threads.size();
  const ParameterSet tunable =
      bit(Parameter::kBand) | bit(Parameter::kTile) | bit(Parameter::kDepth);
  return {.run = std::move(kernel), .scratch_bytes = scratch, .tunable = tunable};
}

}  // namespace
}  // namespace f32

void add_attention_kernels(KernelRegistry& registry) {
  registry.add_tuned({Op::FUSED}, f32::attention, {});
  registry.add_tuned({Op::FUSED}, decoder::attention, {});
  registry.add_tuned({Op::FUSED}, decoder::kept_keys, {});
  registry.add_tuned({Op::FUSED}, f32::moments, {});
  registry.add_tuned({Op::FUSED}, f32::rms_norm, {});
  registry.add_tuned({Op::FUSED}, f32::rotary_embedding, {});
}

}  // namespace keel::core
