#include "src/kernels/simd/quantized/kernels.h"

#include <utility>

#include "src/kernels/simd/quantized/depthwise.h"
#include "src/kernels/simd/quantized/nibble_product.h"
#include "src/kernels/simd/quantized/product.h"

namespace keel::core {
namespace quantized {
namespace {

Kernel product(const KernelRequest& node) {
  ScratchLayout scratch;
  auto layer = Product::create(node, scratch);
  if (!layer) return {};
  const char* name = layer->name();
  const uint64_t packed_inputs = layer->packed_inputs();
  return {.run = [layer = std::move(*layer)](
                     const KernelCall& call) { layer.run(call, call.input(0), nullptr); },
          .name = name,
          .scratch_bytes = scratch.bytes(),
          .packed_inputs = packed_inputs};
}

Kernel depthwise(const KernelRequest& node) {
  ScratchLayout scratch;
  auto layer = Depthwise::create(node, scratch);
  if (!layer) return {};
  auto run = [layer = std::move(*layer)](const KernelCall& call) {
    call.threads.parallel_for(
        layer.lines(), layer.line_work(), [&](int64_t begin, int64_t end, size_t thread) {
          layer.run_lines(call, thread, call.input<uint8_t>(0), begin, end, false,
                          call.output<uint8_t>() + begin * layer.line_bytes());
        });
  };
  return {.run = std::move(run),
          .name = "int8_depthwise",
          .scratch_bytes = scratch.bytes(),
          .packed_inputs = input_bit(1) | input_bit(2)};
}

}  // namespace
}  // namespace quantized

void add_quantized_kernels(KernelRegistry& registry) {
  registry.add_tuned({Op::FULLY_CONNECTED}, quantized::nibble_product, "quantized-gemm");
  registry.add_tuned({Op::CONV_2D, Op::DEPTHWISE_CONV_2D, Op::FULLY_CONNECTED}, quantized::product,
                     "quantized-gemm");
  registry.add_tuned({Op::DEPTHWISE_CONV_2D}, quantized::depthwise, "quantized-depthwise");
}

}  // namespace keel::core
