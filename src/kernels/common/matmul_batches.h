#pragma once

#include <cstdint>
#include <vector>

#include "subgraph_builder/graph/node_view.h"

namespace keel::core {

// The GEMMs that make up a product of matrices. Their results lie one after another.
struct MatMulBatches {
  // One leading dimension of the result, with the steps that it takes in the operands, in matrices.
  struct Axis {
    int64_t size;
    int64_t a_step;
    int64_t b_step;
  };
  // Which matrix of each operand a GEMM takes.
  struct Operands {
    int64_t a = 0;
    int64_t b = 0;
  };

  // For a BATCH_MATMUL. Neighbouring matrices of A that share their B make one.
  static MatMulBatches of(const NodeView& node);

  Operands operands(int64_t batch) const {
    Operands found;
    for (const Axis& axis : axes) {
      found.a += batch % axis.size * axis.a_step;
      found.b += batch % axis.size * axis.b_step;
      batch /= axis.size;
    }
    return found;
  }

  // Whether so many threads do better to take whole GEMMs than to share each.
  bool are_shared_out(int64_t threads) const {
    return count % threads == 0 || count >= 4 * threads;
  }

  int64_t m;
  int64_t k;
  int64_t n;
  bool has_transposed_a = false;  // False too where that makes no difference.
  int64_t count = 1;
  std::vector<Axis> axes;  // The innermost first.
};

}  // namespace keel::core
