// SHAPE, RANK, RANGE and BROADCAST_ARGS.
#include "src/kernels/common/elements.h"
#include "src/kernels/common/type_dispatch.h"
#include "src/kernels/reference/families.h"

namespace keel::core {
namespace {

Kernel shape_or_rank(const KernelRequest& node) {
  const Shape& shape = node.input(0).shape;
  const Shape values = node.op() == Op::RANK ? Shape{std::ssize(shape)} : shape;
  return {[values, type = node.output().type](const KernelCall& call) {
    for (int64_t i = 0; i < std::ssize(values); ++i)
      store_integer(type, call.output(), i, values[i]);
  }};
}

Kernel range(const KernelRequest& node) {
  const int64_t count = node.output().elements();
  const auto of_type = [&]<typename T>() -> Kernel {
    return {[count](const KernelCall& call) {
      // Floats are summed step by step, and so round as in TensorFlow Lite.
      T* output = call.output<T>();
      output[0] = *call.input<T>(0);
      const T step = *call.input<T>(2);
      for (int64_t i = 1; i < count; ++i) output[i] = output[i - 1] + step;
    }};
  };
  return visit_type<float, double, int32_t, int64_t>(node.output().type, of_type);
}

Kernel broadcast_args(const KernelRequest& node) {
  const std::array<int64_t, 2> ranks = {node.input(0).elements(), node.input(1).elements()};
  return {
      [ranks, rank = node.output().elements(), type = node.output().type](const KernelCall& call) {
        const auto dimension = [&](size_t input, int64_t axis) {
          const int64_t position = axis - (rank - ranks[input]);
          return position < 0 ? 1 : load_integer(type, call.input(input), position);
        };
        for (int64_t axis = 0; axis < rank; ++axis) {
          const int64_t a = dimension(0, axis);
          const int64_t b = dimension(1, axis);
          if (a != b && a != 1 && b != 1) {
            fail(KEEL_RUN_FAILED, "sizes ", a, " and ", b, " do not broadcast along axis ", axis);
          }
          store_integer(type, call.output(), axis, a == 1 ? b : a);
        }
      }};
}

}  // namespace

void add_shaping_kernels(KernelRegistry& registry) {
  registry.add_reference({Op::SHAPE, Op::RANK}, shape_or_rank);
  registry.add_reference({Op::RANGE}, range);
  registry.add_reference({Op::BROADCAST_ARGS}, broadcast_args);
}

}  // namespace keel::core
