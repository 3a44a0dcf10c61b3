// SCATTER_ND and CUMSUM of floats. Both add in the reference kernel's order and precision.
#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"
#include "src/kernels/common/slice_indices.h"
#include "src/kernels/vector/families.h"
#include "subgraph_builder/ops/reduction.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/kernels/vector/accumulation.cc"
#include "hwy/foreach_target.h"
// Only after foreach_target.h:
#include "src/kernels/common/lanes-inl.h"

#ifndef KEEL_VECTOR_ACCUMULATION_TYPES
#define KEEL_VECTOR_ACCUMULATION_TYPES
namespace keel::core {

// Neighbouring columns of a matrix, which are summed from the rows at `input` and `output` on.
struct RunningColumns {
  static constexpr int64_t kMost = 256;

  const float* input;
  float* output;  // May be the input.
  int64_t rows;
  int64_t row_step;  // May be negative.
  int64_t columns;
  bool exclusive;
};

}  // namespace keel::core
#endif

HWY_BEFORE_NAMESPACE();
namespace keel::core::HWY_NAMESPACE {
namespace {

void scatter_slices(const SliceIndices& slices, const int32_t* indices, const float* updates,
                    float* output) {
  const hn::ScalableTag<float> d;
  const int64_t length = slices.slice;
  const std::span<const int64_t> limits = slices.limits;
  for (int64_t row = slices.count; row > 0; --row, updates += length) {
    int64_t slice = 0;
    for (const int64_t limit : limits) slice = slice * limit + checked_index(*indices++, limit);
    float* const to = output + slice * length;
    int64_t i = 0;
    for (; i + lanes_of(d) <= length; i += lanes_of(d)) {
      hn::StoreU(hn::Add(hn::LoadU(d, to + i), hn::LoadU(d, updates + i)), d, to + i);
    }
#if HWY_COMPILER_CLANG
#pragma clang loop vectorize(disable) unroll(disable)
#endif
    for (; i < length; ++i) to[i] += updates[i];
  }
}

// Vectors do the conversions, which would hold up the chain of additions. Returns how many of the
// adjacent terms it has summed.
int64_t sum_in_parts(const RunningColumns& matrix, double& total) {
  constexpr int64_t kPart = 128;
  const hn::ScalableTag<double> wide;
  const hn::Rebind<float, decltype(wide)> narrow;
  int64_t first = 0;
  for (; first + kPart <= matrix.rows; first += kPart) {
    HWY_ALIGN double terms[kPart];
    for (int64_t i = 0; i < kPart; i += lanes_of(wide))
      hn::Store(hn::PromoteTo(wide, hn::LoadU(narrow, matrix.input + first + i)), wide, terms + i);
    for (double& term : terms) term = total += term;
    for (int64_t i = 0; i < kPart; i += lanes_of(wide))
      hn::StoreU(hn::DemoteTo(narrow, hn::Load(wide, terms + i)), narrow,
                 matrix.output + first + i);
  }
  return first;
}

void sum_one_column(const RunningColumns matrix) {
  double total = 0;
  const int64_t done = matrix.row_step == 1 && !matrix.exclusive ? sum_in_parts(matrix, total) : 0;
  for (int64_t at = done, end = matrix.rows * matrix.row_step; at != end; at += matrix.row_step) {
    const double before = total;
    total += matrix.input[at];
    matrix.output[at] = static_cast<float>(matrix.exclusive ? before : total);
  }
}

void sum_columns(const RunningColumns& given) {
  if (given.columns == 1) return sum_one_column(given);
  const RunningColumns matrix = given;
  const hn::ScalableTag<double> wide;
  const hn::Rebind<float, decltype(wide)> narrow;
  HWY_ALIGN double totals[RunningColumns::kMost];
  std::fill_n(totals, round_up(matrix.columns, lanes_of(wide)), 0);
  for (int64_t at = 0, end = matrix.rows * matrix.row_step; at != end; at += matrix.row_step) {
    for_each_lanes(wide, matrix.columns, [&](int64_t i, int64_t n) KEEL_LANES_BODY {
      const auto before = hn::Load(wide, totals + i);
      const auto total =
          hn::Add(before, hn::PromoteTo(wide, load_first(narrow, matrix.input + at + i, n)));
      hn::Store(total, wide, totals + i);
      store_first(hn::DemoteTo(narrow, matrix.exclusive ? before : total), narrow,
                  matrix.output + at + i, n);
    });
  }
}

}  // namespace
}  // namespace keel::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::core {
namespace {

HWY_EXPORT(scatter_slices);
HWY_EXPORT(sum_columns);

Kernel scatter_nd(const KernelRequest& node) {
  const Value& output = node.output();
  if (output.type != DType::kFloat32 || node.input(0).type != DType::kInt32) return {};
  return {[slices = SliceIndices(output.shape, node.input(0)),
           bytes = output.bytes()](const KernelCall& call) {
    std::memset(call.output(), 0, bytes);
    HWY_DYNAMIC_DISPATCH(scatter_slices)
    (slices, call.input<int32_t>(0), call.input<float>(1), call.output<float>());
  }};
}

Kernel cumsum(const KernelRequest& node) {
  constexpr int64_t kElementWork = 8;
  const Value& input = node.input(0);
  if (input.type != DType::kFloat32 || node.input(1).data == nullptr) return {};
  const int64_t given = load_integer(node.input(1).type, node.input(1).data, 0);
  // The reference kernel reports a bad axis, if the node ever runs.
  if (given < -std::ssize(input.shape) || given >= std::ssize(input.shape)) return {};
  const size_t axis = normalize_axis(given, input.rank());
  const int64_t rows = input.shape[axis];
  const int64_t width = inner_size(input.shape, axis);
  const int64_t tile = std::min(width, RunningColumns::kMost);
  const int64_t across = ceil_div(width, tile);
  const auto run = [=, tiles = outer_size(input.shape, axis) * across,
                    options = node.attributes<CumsumAttributes>()](const KernelCall& call) {
    call.threads.parallel_for(
        tiles, rows * tile * kElementWork, [&](int64_t begin, int64_t end, size_t) {
          for (int64_t i = begin; i < end; ++i) {
            const int64_t column = i % across * tile;
            const int64_t first =
                (i / across * rows + (options.reverse ? rows - 1 : 0)) * width + column;
            HWY_DYNAMIC_DISPATCH(sum_columns)
            ({call.input<float>(0) + first, call.output<float>() + first, rows,
              options.reverse ? -width : width, std::min(tile, width - column), options.exclusive});
          }
        });
  };
  return {.run = run, .overwritable_inputs = input_bit(0)};
}

}  // namespace

void add_simd_accumulation_kernels(KernelRegistry& registry) {
  registry.add_simd({Op::SCATTER_ND}, scatter_nd);
  registry.add_simd({Op::CUMSUM}, cumsum);
}

}  // namespace keel::core
#endif
