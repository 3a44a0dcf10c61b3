#include "src/kernels/vector/normalization.h"

#include <algorithm>
#include <cmath>

#include "src/kernels/common/broadcast_loop.h"
#include "src/kernels/common/vector_values.h"
#include "subgraph_builder/ops/normalization.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/kernels/vector/normalization.cc"
#include "hwy/foreach_target.h"
// Only after foreach_target.h:
#include "hwy/contrib/math/math-inl.h"
#include "src/jit/formulas-inl.h"
#include "src/kernels/common/lanes-inl.h"
#include "src/kernels/vector/families.h"

HWY_BEFORE_NAMESPACE();
namespace keel::core::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<float> kFloats;
using Floats = hn::Vec<decltype(kFloats)>;

HWY_INLINE float largest(const float* row, int64_t depth) {
  Floats maximum = hn::Neg(hn::Inf(kFloats));
  for_each_lanes(kFloats, depth, [&](int64_t i, int64_t n) KEEL_LANES_BODY {
    maximum = hn::Max(maximum, hn::LoadNOr(maximum, kFloats, row + i, n));
  });
  return hn::ReduceMax(kFloats, maximum);
}

// The sum of e^x, for each x = (input - offset) * factor of a row. `output` gets either x or e^x.
// Vectors hold the sum of a stretch only, so that a long row's does not drift.
template <bool kStoresPowers>
HWY_INLINE float exponentiate(const float* input, int64_t depth, float offset, float factor,
                              float* output) {
  constexpr int64_t kStretch = 1024;
  // The polynomial is one long chain, so several must be in flight.
  constexpr int kInFlight = 4;
  const int64_t lanes = lanes_of(kFloats);
  const auto exponent = [&](int64_t i, int64_t n) KEEL_LANES_BODY {
    return hn::Mul(hn::Sub(load_first(kFloats, input + i, n), hn::Set(kFloats, offset)),
                   hn::Set(kFloats, factor));
  };
  double total = 0;
  for (int64_t i = 0; i < depth;) {
    const int64_t end = std::min(i + kStretch, depth);
    Floats sum = hn::Zero(kFloats);
    const auto add = [&](Floats x, int64_t at, int64_t n) KEEL_LANES_BODY {
      const Floats power = formulas::exp_of_negative(x);
      sum = hn::Add(sum, hn::IfThenElseZero(hn::FirstN(kFloats, n), power));
      store_first(kStoresPowers ? power : x, kFloats, output + at, n);
    };
    for (; i + kInFlight * lanes <= end; i += kInFlight * lanes) {
      Floats x[kInFlight];
      HWY_UNROLL(4)
      for (int v = 0; v < kInFlight; ++v) x[v] = exponent(i + v * lanes, lanes);
      HWY_UNROLL(4)
      for (int v = 0; v < kInFlight; ++v) add(x[v], i + v * lanes, lanes);
    }
    for_each_lanes(kFloats, end - i, [&](int64_t j, int64_t n) KEEL_LANES_BODY {
      add(exponent(i + j, n), i + j, n);
    });
    i = end;
    total += hn::ReduceSum(kFloats, sum);
  }
  return static_cast<float>(total);
}

// output = (input - offset) * factor
HWY_INLINE void shift_and_scale(const float* input, int64_t depth, float offset, float factor,
                                float* output) {
  for_each_lanes(kFloats, depth, [&](int64_t i, int64_t n) KEEL_LANES_BODY {
    const Floats shifted = hn::Sub(load_first(kFloats, input + i, n), hn::Set(kFloats, offset));
    store_first(hn::Mul(shifted, hn::Set(kFloats, factor)), kFloats, output + i, n);
  });
}

// Short rows would leave most lanes idle, so here each lane has a row of its own.
void softmax_across_rows(const RowBatch& batch, float beta, bool logarithmic) {
  const hn::RebindToSigned<decltype(kFloats)> ints;
  const int64_t depth = batch.depth;
  Floats columns[kLongestShortRow];
  for (int64_t first = 0; first < batch.rows; first += lanes_of(kFloats)) {
    // Lanes past the last row repeat it.
    const auto row = hn::Min(hn::Iota(ints, first), hn::Set(ints, batch.rows - 1));
    const auto starts = hn::Mul(row, hn::Set(ints, depth));
    Floats maximum = hn::Neg(hn::Inf(kFloats));
    for (int64_t i = 0; i < depth; ++i) {
      columns[i] = hn::GatherIndex(kFloats, batch.input + i, starts);
      maximum = hn::Max(maximum, columns[i]);
    }
    Floats sum = hn::Zero(kFloats);
    for (int64_t i = 0; i < depth; ++i) {
      const Floats shifted = hn::Mul(hn::Sub(columns[i], maximum), hn::Set(kFloats, beta));
      const Floats power = formulas::exp_of_negative(shifted);
      sum = hn::Add(sum, power);
      columns[i] = logarithmic ? shifted : power;
    }
    const Floats norm = logarithmic ? hn::IfThenElse(hn::IsNaN(sum), sum, hn::Log(kFloats, sum))
                                    : hn::Div(hn::Set(kFloats, 1), sum);
    for (int64_t i = 0; i < depth; ++i) {
      hn::ScatterIndex(logarithmic ? hn::Sub(columns[i], norm) : hn::Mul(columns[i], norm), kFloats,
                       batch.output + i, starts);
    }
  }
}

// A row of a few vectors is one long chain of latencies, which separate passes break up.
void softmax_in_passes(const RowBatch& batch, float beta) {
  const int64_t depth = batch.depth;
  const int64_t count = batch.rows * depth;
  for (int64_t start = 0; start < count; start += depth) {
    const float* row = batch.input + start;
    shift_and_scale(row, depth, largest(row, depth), beta, batch.output + start);
  }
  exponentiate<true>(batch.output, count, 0, 1, batch.output);
  for (float* row = batch.output; row < batch.output + count; row += depth) {
    Floats sum = hn::Zero(kFloats);
    for_each_lanes(kFloats, depth, [&](int64_t i, int64_t n) KEEL_LANES_BODY {
      sum = hn::Add(sum, load_first(kFloats, row + i, n));
    });
    shift_and_scale(row, depth, 0, 1 / hn::ReduceSum(kFloats, sum), row);
  }
}

void softmax_row(const float* input, int64_t depth, float beta, bool logarithmic, float* output) {
  const float maximum = largest(input, depth);
  if (logarithmic) {
    const float sum = exponentiate<false>(input, depth, maximum, beta, output);
    shift_and_scale(output, depth, std::log(sum), 1, output);
  } else {
    const float sum = exponentiate<true>(input, depth, maximum, beta, output);
    shift_and_scale(output, depth, 0, 1 / sum, output);
  }
}

// Squares are summed in double, where those of any float fit.
void l2_row(const float* input, int64_t depth, float* output) {
  const hn::ScalableTag<double> doubles;
  const hn::Rebind<float, decltype(doubles)> floats;
  auto squares = hn::Zero(doubles);
  for_each_lanes(doubles, depth, [&](int64_t i, int64_t n) KEEL_LANES_BODY {
    const auto x = hn::PromoteTo(doubles, load_first(floats, input + i, n));
    squares = hn::Add(squares, hn::Mul(x, x));
  });
  const double norm = std::max(std::sqrt(hn::ReduceSum(doubles, squares)), kLeastL2Norm);
  constexpr double kLargeNorm = 0x1p64;
  if (norm > kLargeNorm) {  // Its reciprocal could be denormal, and so flushed.
    shift_and_scale(input, depth, 0, static_cast<float>(1 / kLargeNorm), output);
    shift_and_scale(output, depth, 0, static_cast<float>(kLargeNorm / norm), output);
  } else {
    shift_and_scale(input, depth, 0, static_cast<float>(1 / norm), output);
  }
}

void normalize_rows(Op op, float beta, const RowBatch& batch) {
  const int64_t depth = batch.depth;
  if (op != Op::L2_NORMALIZATION && depth <= kLongestShortRow) {
    return softmax_across_rows(batch, beta, op == Op::LOG_SOFTMAX);
  }
  if (op == Op::SOFTMAX && depth <= kLongestBatchedRow) return softmax_in_passes(batch, beta);
  for (int64_t start = 0; start < batch.rows * depth; start += depth) {
    if (op == Op::L2_NORMALIZATION) {
      l2_row(batch.input + start, depth, batch.output + start);
    } else {
      softmax_row(batch.input + start, depth, beta, op == Op::LOG_SOFTMAX, batch.output + start);
    }
  }
}

}  // namespace
}  // namespace keel::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::core {
namespace {

HWY_EXPORT(normalize_rows);

Kernel normalize(const KernelRequest& node) {
  constexpr int64_t kElementWork = 24;
  constexpr int64_t kBatchElements = 1024;  // Short rows are converted together.
  const Value& input = node.input(0);
  const Op op = node.op();
  const float beta = op == Op::SOFTMAX ? node.attributes<SoftmaxAttributes>().beta : 1;
  if (!(beta > 0) || !node.activation().is_identity()) return {};
  if (!VectorReader::takes(input) || !VectorWriter::takes(node.output())) return {};
  const VectorReader reader(input);
  const VectorWriter writer(node.output());
  const int64_t depth = input.shape.back();
  const int64_t rows = input.elements() / depth;
  const int64_t batch = std::max<int64_t>(kBatchElements / depth, 1);
  const bool converts = input.type != DType::kFloat32;
  const size_t thread_floats = converts ? batch * depth : 0;
  const auto run = [=](const KernelCall& call) {
    call.threads.parallel_for(
        rows, depth * kElementWork, [&](int64_t begin, int64_t end, size_t thread) {
          for (int64_t row = begin; row < end; row += batch) {
            const int64_t count = std::min(batch, end - row);
            float* results = converts
                                 ? reinterpret_cast<float*>(call.scratch) + thread * thread_floats
                                 : call.output<float>() + row * depth;
            const float* values = reader.view(call.input(0), row * depth, count * depth, results);
            HWY_DYNAMIC_DISPATCH(normalize_rows)(op, beta, {values, results, count, depth});
            if (converts) writer.write(results, row * depth, count * depth, call.output());
          }
        });
  };
  return {.run = run,
          .scratch_bytes = node.threads.size() * thread_floats * sizeof(float),
          .overwritable_inputs = inputs_under_output(node)};
}

}  // namespace

void add_simd_normalization_kernels(KernelRegistry& registry) {
  registry.add_simd({Op::SOFTMAX, Op::LOG_SOFTMAX, Op::L2_NORMALIZATION}, normalize);
  registry.add_tuned({Op::SOFTMAX}, normalize, "simd");
}

}  // namespace keel::core
#endif
