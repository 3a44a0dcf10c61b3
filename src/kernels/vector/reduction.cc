// SUM, MEAN, REDUCE_MAX, REDUCE_MIN, ARG_MAX and ARG_MIN.
#include <algorithm>
#include <limits>

#include "base/buffer.h"
#include "src/kernels/common/real_values.h"
#include "src/kernels/common/reduction_loop.h"
#include "src/kernels/common/scalar_math.h"
#include "src/kernels/vector/families.h"
#include "src/kernels/vector/slab_functions.h"
#include "subgraph_builder/ops/elementwise.h"
#include "subgraph_builder/ops/reduction.h"

namespace keel::core {
namespace {

using ColumnTile = ReductionLoop::ColumnTile;

constexpr int64_t kElementWork = 2;
constexpr int64_t kPaddedColumns = ReductionLoop::kMaxColumns + kAlignment / sizeof(float);

// Slabs are reduced in parts, and the parts combined in double. A part's sum of integers is exact
// in a float, and a long sum of floats does not drift.
class VectorReduction {
 public:
  VectorReduction(const NodeView& node, SlabFold fold)
      : loop_(node.input(0).shape, reduced_axes(node)),
        fold_(fold),
        op_(node.op()),
        element_bytes_(static_cast<int64_t>(element_bytes(node.input(0).type))),
        part_terms_(loop_.width() > 1     ? rows_in_part(loop_.width() * element_bytes_)
                    : element_bytes_ == 2 ? 512
                                          : 2048),
        writer_(node.output()) {
    if (has_scaled_operands(node)) {
      const bool adds = op_ == Op::SUM || op_ == Op::MEAN;
      scale_ = node.input(0).scale();
      zero_ = node.input(0).zero_point() * static_cast<double>(adds ? loop_.terms() : 1);
    }
  }

  void operator()(const KernelCall& call) const {
    loop_.run_batched(call.threads, kElementWork,
                      [&](const ColumnTile& tile) { reduce(call, tile); });
  }

 private:
  // A part is read one column of vectors at a time, so its rows must stay in the cache.
  static int64_t rows_in_part(int64_t row_bytes) { return row_bytes <= 128 ? 256 : 64; }

  void reduce(const KernelCall& call, const ColumnTile& tile) const {
    double totals[kPaddedColumns];
    float parts[kPaddedColumns];
    for (int64_t slab = 0; slab < loop_.slab_count(); ++slab) {
      const int64_t start = tile.input + loop_.slab_offset(slab);
      for (int64_t row = 0; row < loop_.length(); row += part_terms_) {
        fold_({call.input(0) + (start + row * loop_.width()) * element_bytes_,
               std::min(part_terms_, loop_.length() - row), loop_.width(), loop_.length(),
               tile.columns},
              parts);
        if (slab == 0 && row == 0) {
          std::copy_n(parts, tile.columns, totals);
        } else {
          combine(parts, tile.columns, totals);
        }
      }
    }
    const double divisor = op_ == Op::MEAN ? static_cast<double>(loop_.terms()) : 1;
    for (int64_t i = 0; i < tile.columns; ++i) totals[i] = (totals[i] - zero_) * scale_ / divisor;
    writer_.write(totals, tile.output, tile.columns, call.output());
  }

  void combine(const float* parts, int64_t count, double* totals) const {
    const auto each = [&](auto function) {
      std::transform(totals, totals + count, parts, totals, function);
    };
    switch (op_) {
      case Op::REDUCE_MAX: return each([](double a, double b) { return ieee_max(a, b); });
      case Op::REDUCE_MIN: return each([](double a, double b) { return ieee_min(a, b); });
      default: return each([](double a, double b) { return a + b; });
    }
  }

  ReductionLoop loop_;
  SlabFold fold_;
  Op op_;
  int64_t element_bytes_;
  int64_t part_terms_;
  double scale_ = 1;
  double zero_ = 0;
  ElementWriter<double> writer_;
};

Kernel reduce(const KernelRequest& node) {
  const Value& input = node.input(0);
  // Sums of plain integers wrap, and a negative scale would turn the order around.
  if (input.type != DType::kFloat32 && !(has_scaled_operands(node) && input.scale() > 0)) return {};
  const SlabFold fold = find_slab_fold(node.op(), input.type);
  if (fold == nullptr) return {};
  return {VectorReduction(node, fold)};
}

Kernel arg_extreme(const KernelRequest& node) {
  const Value& input = node.input(0);
  const SlabSearch search = find_slab_search(node.op(), input.type);
  const ReductionLoop loop(input.shape, reduced_axes(node));
  const bool keeps_order = !input.is_quantized() || (input.is_per_tensor() && input.scale() > 0);
  if (search == nullptr || !keeps_order || loop.length() > std::numeric_limits<int32_t>::max())
    return {};
  const size_t bytes = element_bytes(input.type);
  const bool is_wide = node.output().type == DType::kInt64;
  return {[=](const KernelCall& call) {
    loop.run_batched(call.threads, kElementWork, [&](const ColumnTile& tile) {
      int32_t terms[kPaddedColumns];
      search({call.input(0) + tile.input * bytes, loop.length(), loop.width(), loop.length(),
              tile.columns},
             terms);
      if (is_wide) {
        std::copy_n(terms, tile.columns, call.output<int64_t>() + tile.output);
      } else {
        std::copy_n(terms, tile.columns, call.output<int32_t>() + tile.output);
      }
    });
  }};
}

}  // namespace

void add_simd_reduction_kernels(KernelRegistry& registry) {
  registry.add_simd({Op::SUM, Op::MEAN, Op::REDUCE_MAX, Op::REDUCE_MIN}, reduce);
  registry.add_tuned({Op::SUM, Op::MEAN}, reduce, "simd");
  registry.add_simd({Op::ARG_MAX, Op::ARG_MIN}, arg_extreme);
}

}  // namespace keel::core
