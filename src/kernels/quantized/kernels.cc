#include "src/kernels/quantized/kernels.h"

#include "src/kernels/quantized/a4w2_layer.h"
#include "src/kernels/quantized/addition.h"
#include "src/kernels/quantized/batch_matmul.h"
#include "src/kernels/quantized/depthwise.h"
#include "src/kernels/quantized/gemm_layer.h"
#include "src/kernels/quantized/layers.h"
#include "src/kernels/quantized/resampling.h"
#include "src/kernels/quantized/small_matmul.h"
#include "src/kernels/quantized/tied_embeddings.h"

namespace keel::core {

void add_quantized_kernels(KernelRegistry& registry) {
  using enum Op;
  registry.add_tuned({CUSTOM}, quantized::a4w2_fully_connected, "quantized-gemm");
  registry.add_tuned({CONV_2D, DEPTHWISE_CONV_2D, FULLY_CONNECTED}, quantized::gemm_layer,
                     "quantized-gemm");
  registry.add_tuned({BATCH_MATMUL}, quantized::batch_matmul, "quantized-gemm");
  registry.add_tuned({BATCH_MATMUL}, quantized::small_int16_matmul, "quantized-gemm");
  registry.add_tuned({DEPTHWISE_CONV_2D}, quantized::depthwise, "quantized-depthwise");
  registry.add_tuned({FUSED}, quantized::block, {});
  registry.add_tuned({FUSED}, quantized::siblings, {});
  registry.add_tuned({FUSED}, tied_lookup, {});
  registry.add_tuned({ADD}, quantized::addition, "quantized-add");
  registry.add_tuned({AVERAGE_POOL_2D}, quantized::average_pool, "quantized-resampling");
  registry.add_tuned({RESIZE_BILINEAR}, quantized::resize_bilinear, "quantized-resampling");
}

bool fits_quantized_block(const NodeView& node, const PassContext& context) {
  if (node.op() == Op::ADD && node.output().type == DType::kFloat32) return true;
  if (!context.prefers_keel(node)) return false;
  switch (node.op()) {
    case Op::CONV_2D:
    case Op::FULLY_CONNECTED: return quantized::GemmLayer::takes(node);
    case Op::DEPTHWISE_CONV_2D:
      return node.output().type != DType::kInt16 && quantized::Depthwise::takes(node);
    case Op::ADD: return quantized::is_byte_addition(node);
    default: return false;
  }
}

}  // namespace keel::core
