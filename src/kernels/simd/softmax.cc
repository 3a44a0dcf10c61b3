#include "src/kernels/simd/softmax.h"

#include <algorithm>
#include <cmath>

#include "src/kernels/broadcast_loop.h"
#include "src/kernels/simd/vector_values.h"
#include "subgraph_builder/ops/normalization.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/kernels/simd/softmax.cc"
#include "hwy/foreach_target.h"
// Only after foreach_target.h:
#include "hwy/contrib/math/math-inl.h"
#include "src/kernels/simd/lanes-inl.h"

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

// The sum of the exponentials of a row, which are also stored unless `output` is null. Vectors hold
// the sum of a stretch only, so that a long row's does not drift.
HWY_INLINE float exponentiate(const float* row, int64_t depth, float* output) {
  constexpr int64_t kStretch = 1024;
  double total = 0;
  for (int64_t first = 0; first < depth; first += kStretch) {
    Floats sum = hn::Zero(kFloats);
    for_each_lanes(kFloats, std::min(kStretch, depth - first),
                   [&](int64_t i, int64_t n) KEEL_LANES_BODY {
                     const Floats x = load_first(kFloats, row + first + i, n);
                     // Highway's Exp makes 0 of NaN.
                     const Floats power = hn::IfThenElse(hn::IsNaN(x), x, hn::Exp(kFloats, x));
                     sum = hn::Add(sum, hn::IfThenElseZero(hn::FirstN(kFloats, n), power));
                     if (output != nullptr) store_first(power, kFloats, output + first + i, n);
                   });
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

void softmax_rows(const float* input, int64_t rows, int64_t depth, float beta, bool logarithmic,
                  float* output) {
  for (int64_t row = 0; row < rows; ++row, input += depth, output += depth) {
    shift_and_scale(input, depth, largest(input, depth), beta, output);
    if (logarithmic) {
      shift_and_scale(output, depth, std::log(exponentiate(output, depth, nullptr)), 1, output);
    } else {
      shift_and_scale(output, depth, 0, 1 / exponentiate(output, depth, output), output);
    }
  }
}

}  // namespace
}  // namespace keel::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::core {
namespace {

HWY_EXPORT(softmax_rows);

Kernel softmax(const KernelRequest& node) {
  constexpr int64_t kElementWork = 24;
  constexpr int64_t kBatchElements = 1024;  // Short rows are converted together.
  const Value& input = node.input(0);
  const bool logarithmic = node.op() == Op::LOG_SOFTMAX;
  const float beta = logarithmic ? 1 : node.attributes<SoftmaxAttributes>().beta;
  if (!(beta > 0) || !VectorReader::takes(input) || !VectorWriter::takes(node.output())) return {};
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
            HWY_DYNAMIC_DISPATCH(softmax_rows)(values, count, depth, beta, logarithmic, results);
            if (converts) writer.write(results, row * depth, count * depth, call.output());
          }
        });
  };
  return {.run = run,
          .scratch_bytes = node.threads.size() * thread_floats * sizeof(float),
          .overwritable_inputs = inputs_under_output(node)};
}

}  // namespace

void add_simd_softmax_kernels(KernelRegistry& registry) {
  registry.add_simd({Op::SOFTMAX, Op::LOG_SOFTMAX}, softmax);
}

}  // namespace keel::core
#endif
