#include "src/kernels/common/matmul_batches.h"

#include "subgraph_builder/ops/matmul.h"

namespace keel::core {

MatMulBatches MatMulBatches::of(const NodeView& node) {
  const bool transpose_a = node.attributes<BatchMatMulAttributes>().transpose_a;
  const Shape& a = node.input(0).shape;
  const Shape& b = node.input(1).shape;
  const Shape& c = node.output().shape;
  const auto from_end = [](const Shape& shape, size_t index) {
    return index < shape.size() ? shape[shape.size() - 1 - index] : 1;
  };
  MatMulBatches batches{.m = from_end(c, 1),
                        .k = from_end(a, transpose_a ? 1 : 0),
                        .n = from_end(c, 0),
                        .has_transposed_a = transpose_a && from_end(c, 1) > 1};
  int64_t a_step = 1;
  int64_t b_step = 1;
  for (size_t i = 2; i < c.size(); ++i) {
    const int64_t a_size = from_end(a, i);
    const int64_t b_size = from_end(b, i);
    if (batches.axes.empty() && b_size == 1 && !batches.has_transposed_a) {
      batches.m *= a_size;
    } else if (from_end(c, i) > 1) {
      batches.axes.push_back({from_end(c, i), a_size > 1 ? a_step : 0, b_size > 1 ? b_step : 0});
      batches.count *= from_end(c, i);
      a_step *= a_size;
      b_step *= b_size;
    }
  }
  return batches;
}

}  // namespace keel::core
