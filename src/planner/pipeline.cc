#include "src/planner/pipeline.h"

#include <optional>
#include <vector>

#include "base/trace.h"
#include "src/jit/elementwise_fusion.h"
#include "src/jit/region_builder.h"
#include "src/kernels/attention/attention_fusion.h"
#include "src/kernels/attention/moments_fusion.h"
#include "src/kernels/attention/rms_norm.h"
#include "src/kernels/attention/rotary_embedding.h"
#include "src/kernels/f32/depthwise_weights.h"
#include "src/kernels/f32/float16/narrowing.h"
#include "src/kernels/f32/late_resize.h"
#include "src/kernels/f32/layer_fusion.h"
#include "src/kernels/f32/weight_quantization.h"
#include "src/kernels/movement/joined_slices.h"
#include "src/kernels/quantized/byte_tables.h"
#include "src/kernels/quantized/quantized_blocks.h"
#include "src/kernels/quantized/shared_quantization.h"
#include "src/kernels/quantized/tied_embeddings.h"
#include "src/planner/interpreter_costs.h"
#include "src/planner/policy.h"
#include "src/planner/refused_regions.h"
#include "subgraph_builder/passes/clamp_fusion.h"
#include "subgraph_builder/passes/common_subexpressions.h"
#include "subgraph_builder/passes/constant_products.h"
#include "subgraph_builder/passes/custom_attention.h"
#include "subgraph_builder/passes/dead_code.h"
#include "subgraph_builder/passes/dilation_fusion.h"
#include "subgraph_builder/passes/padding_fusion.h"
#include "subgraph_builder/passes/product_batching.h"
#include "subgraph_builder/passes/regrouping.h"
#include "subgraph_builder/passes/subpixel_convolutions.h"
#include "subgraph_builder/passes/transpose_bias.h"
#include "subgraph_builder/passes/transpose_sinking.h"
#include "subgraph_builder/passes/transposes.h"
#include "subgraph_builder/passes/views.h"
#include "subgraph_builder/passes/volume_convolutions.h"
#include "subgraph_builder/rows/unread_rows.h"
#include "subgraph_builder/xnnpack/support.h"

namespace keel::core {
namespace {

// When placement is asked about a fusion.
enum class Asked : uint8_t {
  kOnce,          // The pass runs only where Keel's kernels are preferred for its kind of operator.
  kForEachNode,   // It also takes the nodes that XNNPACK refuses, which Keel must run anyway.
  kForEachRegion  // And with those, the elementwise nodes that they are joined to.
};

struct Pass {
  const char* name;  // Also its off switch.
  void (*run)(Graph&, const PassContext&);
  std::optional<OperatorKind> fuses;  // None if any backend can run the nodes that it makes.
  Asked asked = Asked::kOnce;
};

// clang-format off
constexpr Pass kPipeline[] = {
    {"custom-attention", expand_custom_attention},
    {"unread-rows", skip_unread_rows},
    {"transpose-sinking", sink_transposes},
    {"transposes", fold_transposes},
    {"constant-products", lower_constant_products},
    {"views", make_views},
    {"transpose-bias", replace_transpose_bias},
    {"common-subexpressions", merge_common_subexpressions},
    {"dead-code", remove_dead_nodes},
    {"dilation-fusion", fuse_dilation},
    {"activation-fusion", fuse_clamps},
    {"padding-fusion", fuse_padding},
    {"product-batching", batch_products},
    {"float-depthwise", dequantize_depthwise_weights},
    {"subpixel-convolutions", make_subpixel_convolutions, OperatorKind::kFloatLayer},
    {"volume-convolutions", flatten_volume_convolutions},
    {"regrouping", regroup_convolutions, OperatorKind::kFloatLayer},
    {"weight-quantization", quantize_weights},
    // Fusions of whole patterns go here, before elementwise regions take their pieces.
    {"attention", fuse_cached_attention, OperatorKind::kCachedAttention},
    {"attention", fuse_attention, OperatorKind::kAttention},
    {"moments", fuse_moments, OperatorKind::kAttention},
    {"rms-norm", fuse_rms_norms, OperatorKind::kAttention},
    {"rotary-embedding", fuse_rotary_embeddings, OperatorKind::kAttention},
    {"late-resize", move_resizes_after_pointwise, OperatorKind::kFloatLayer},
    {"f32-layers", fuse_layers, OperatorKind::kFloatLayer},
    {"f16-layers", narrow_layers, OperatorKind::kFloatLayer},
    {"quantized-blocks", fuse_quantized_blocks, OperatorKind::kIntegerGemm, Asked::kForEachNode},
    {"shared-quantization", share_quantization, OperatorKind::kIntegerGemm, Asked::kForEachNode},
    {"tied-embeddings", tie_embeddings, OperatorKind::kIntegerGemm, Asked::kForEachNode},
    {"dead-code", remove_dead_nodes},
    {"joined-slices", join_slices, OperatorKind::kCopy},
    {"byte-tables", tabulate_byte_functions, OperatorKind::kByteTable, Asked::kForEachNode},
    {"elementwise-fusion", fuse_elementwise, OperatorKind::kElementwise, Asked::kForEachRegion},
};
// clang-format on

bool joins_quantized_region(const NodeView& node, const PlacementPolicy& policy,
                            const Optimizations& optimizations) {
  if (policy.is_won_by_xnnpack(node) && xnnpack_objection(node) == nullptr) return false;
  // The interpreter would take a pass over its tile for each of a dozen instructions.
  return optimizations.enabled("quantized-regions") &&
         policy.decide(OperatorKind::kQuantizedRegion).prefers_keel &&
         generates_code(optimizations);
}

}  // namespace

void optimize(Graph& graph, const Target& target, const Optimizations& optimizations,
              WeightCache& weights) {
  const PlacementPolicy policy(target, optimizations.kernels());
  for (const Pass& pass : kPipeline) {
    if (!optimizations.enabled(pass.name)) continue;
    const bool is_preferred = !pass.fuses || policy.decide(*pass.fuses).prefers_keel;
    if (!is_preferred && pass.asked == Asked::kOnce) continue;
    const std::vector<bool> is_between_partitions =
        !is_preferred && pass.asked == Asked::kForEachRegion ? find_regions_around_refusals(graph)
                                                             : std::vector<bool>();
    const auto prefers_keel = [&](const NodeView& node) -> bool {
      if (pass.fuses == OperatorKind::kElementwise && is_quantized_arithmetic(node))
        return joins_quantized_region(node, policy, optimizations);
      if (pass.fuses == OperatorKind::kElementwise &&
          xnnpack_beats_interpreter(node, target, optimizations)) {
        return xnnpack_objection(node) != nullptr;
      }
      if (!is_between_partitions.empty())
        return is_between_partitions[index_of(node.node().outputs[0])];
      // An elementwise operator has no kernel of its own to weigh, only its part in a fusion.
      const bool is_weighed_alone = pass.fuses == OperatorKind::kIntegerGemm;
      return (is_weighed_alone ? policy.decide(node).prefers_keel : is_preferred) ||
             xnnpack_objection(node) != nullptr;
    };
    const TraceZone zone("pass", pass.name);
    pass.run(graph, {optimizations, weights, target, prefers_keel});
    std::erase_if(graph.nodes, [](const Node& node) { return node.op == Op::REMOVED; });
  }
}

}  // namespace keel::core
