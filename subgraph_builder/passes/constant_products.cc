#include "subgraph_builder/passes/constant_products.h"

#include <algorithm>

#include "subgraph_builder/ops/matmul.h"

namespace keel::core {
namespace {

template <typename T>
void transpose(const Value& matrix, int64_t rows, int64_t columns, std::byte* result) {
  constexpr int64_t kBand = 16;  // Rows read together, so that each line written is used whole.
  const T* from = matrix.as<T>();
  T* to = reinterpret_cast<T*>(result);
  for (int64_t band = 0; band < rows; band += kBand) {
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = band; row < std::min(band + kBand, rows); ++row) {
        to[column * rows + row] = from[row * columns + column];
      }
    }
  }
}

bool is_one_constant_matrix(const Value& b, bool is_transposed) {
  if (!b.is_constant() || b.elements() == 0 || outer_size(b.shape, b.rank() - 2) != 1) return false;
  if (b.type == DType::kFloat32) return true;
  if (b.type != DType::kInt8 || !b.is_quantized()) return false;
  return b.is_per_tensor() || (b.quantization->kind == Quantization::Kind::kPerChannel &&
                               b.quantization->axis == b.rank() - (is_transposed ? 2 : 1));
}

Value as_weights(const Value& b, bool is_transposed, WeightCache& cache) {
  const int64_t rows = b.shape[b.rank() - 2];
  const int64_t columns = b.shape.back();
  Value weights = b;
  weights.shape = is_transposed ? Shape{rows, columns} : Shape{columns, rows};
  if (b.is_quantized()) {
    Quantization along_rows = *b.quantization;
    along_rows.axis = 0;
    weights.quantization = std::make_shared<const Quantization>(std::move(along_rows));
  }
  if (!is_transposed) {
    derive_constant(
        weights, digest_of("transposed", fingerprint(b)), cache, [&](std::byte* result) {
          (b.type == DType::kInt8 ? transpose<int8_t> : transpose<float>)(b, rows, columns, result);
        });
  }
  return weights;
}

}  // namespace

void lower_constant_products(Graph& graph, const PassContext& context) {
  for (Node& node : graph.nodes) {
    if (node.op != Op::BATCH_MATMUL) continue;
    const auto [transpose_a, transpose_b] = node.attributes.get<BatchMatMulAttributes>();
    const Value& b = graph[node.inputs[1]];
    if (transpose_a || !is_one_constant_matrix(b, transpose_b)) continue;
    node.inputs[1] = graph.add(as_weights(b, transpose_b, context.weights));
    node.op = Op::FULLY_CONNECTED;
    node.attributes = FullyConnectedAttributes{.keep_dimensions = true};
  }
}

}  // namespace keel::core
