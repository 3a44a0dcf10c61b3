#include "src/kernels/simd/recurrent/svdf.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <numeric>
#include <vector>

#include "src/kernels/reference/recurrent_math.h"
#include "src/kernels/simd/recurrent/packed_matrix.h"
#include "src/kernels/simd/vector_values.h"
#include "src/kernels/svdf_scales.h"

namespace keel::core {
namespace {

template <typename T>
T saturate_to(int64_t value) {
  using Limits = std::numeric_limits<T>;
  return static_cast<T>(std::clamp<int64_t>(value, Limits::min(), Limits::max()));
}

struct FloatArithmetic {
  using State = float;
  using Sum = float;
  using Output = float;

  static State remember(float feature) { return feature; }
  Output finish(Sum sum) const { return static_cast<float>(activate(activation, sum)); }

  RecurrentActivation activation;
};

struct IntegerArithmetic {
  using State = int16_t;
  using Sum = int64_t;
  using Output = int8_t;

  State remember(float feature_bits) const {
    return saturate_to<State>(scales.to_state(std::bit_cast<int32_t>(feature_bits)));
  }
  Output finish(Sum sum) const { return saturate_to<Output>(scales.to_output(sum) + zero_point); }

  SvdfScales scales;
  int64_t zero_point;
};

template <typename T>
std::vector<T> constant_values(const Value& value) {
  std::vector<T> values(value.elements());
  if constexpr (std::is_integral_v<T>) {
    for (size_t i = 0; i < values.size(); ++i) values[i] = load_integer(value.type, value.data, i);
    return values;
  } else {
    return real_values(value);
  }
}

template <typename Arithmetic>
Kernel svdf_kernel(const KernelRequest& node, const Arithmetic arithmetic) {
  using State = Arithmetic::State;
  using Sum = Arithmetic::Sum;
  const std::vector<Value> operands = recurrent_operands(node, {});
  const int64_t batch = node.input(0).shape[0];
  const int64_t depth = node.input(0).shape[1];
  const int64_t filters = node.input(2).shape[0];
  const int64_t memory = node.input(2).shape[1];
  const int64_t units = node.output().shape[1];
  const int64_t unit_size = filters / units * memory;
  const std::vector<State> time_weights = constant_values<State>(operands[2]);
  const std::vector<Sum> bias =
      node.has_input(3) ? constant_values<Sum>(operands[3]) : std::vector<Sum>(units);
  const VectorReader reader(node.input(0));
  ScratchLayout scratch;
  const auto inputs = scratch.add<float>(batch * depth);
  const PackedMatrix feature_weights(node, std::span(&operands[1], 1),
                                     {.rows = batch,
                                      .row_grid = ValueGrid::of(node.input(0)),
                                      .integer_sums = std::is_integral_v<Sum>},
                                     scratch);

  const auto run = [=](const KernelCall& call) {
    const float* features = feature_weights.multiply(
        call, reader.view(call.input(0), 0, batch * depth, inputs.in(call)), depth);
    // One shift moves every filter's history; what crosses into the next filter is overwritten.
    State* state = call.output<State>(1);
    std::memmove(state, call.input<State>(4) + 1, (batch * filters * memory - 1) * sizeof(State));
    auto* output = call.output<typename Arithmetic::Output>();
    for (int64_t b = 0; b < batch; ++b, features += feature_weights.stride()) {
      for (int64_t f = 0; f < filters; ++f) {
        state[(f + 1) * memory - 1] = arithmetic.remember(features[f]);
      }
      for (int64_t unit = 0; unit < units; ++unit, state += unit_size) {
        *output++ = arithmetic.finish(std::inner_product(
            state, state + unit_size, &time_weights[unit * unit_size], bias[unit]));
      }
    }
  };
  return {.run = run, .scratch_bytes = scratch.bytes(), .packed_inputs = input_bit(1)};
}

Kernel svdf(const KernelRequest& node) {
  for (size_t i = 1; i <= 3; ++i) {
    if (node.has_input(i) && !node.input(i).is_constant()) return {};
  }
  const auto has_types = [&](DType outer, DType state) {
    return node.input(0).type == outer && node.output().type == outer &&
           node.input(4).type == state;
  };
  if (has_types(DType::kFloat32, DType::kFloat32)) {
    return svdf_kernel(node, FloatArithmetic{node.attributes<RecurrentAttributes>().activation});
  }
  if (has_types(DType::kInt8, DType::kInt16) && PackedMatrix::stays_integer(node.input(1)) &&
      node.input(2).type == DType::kInt16 && node.input(2).zero_point() == 0 &&
      node.input(4).zero_point() == 0) {
    return svdf_kernel(node, IntegerArithmetic{SvdfScales(node), node.output().zero_point()});
  }
  return {};
}

}  // namespace

void add_simd_svdf_kernels(KernelRegistry& registry) { registry.add_simd({Op::SVDF}, svdf); }

}  // namespace keel::core
