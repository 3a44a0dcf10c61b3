// Who should run what: the one place that weighs Keel's kernels against XNNPACK's.
#pragma once

#include <cstdint>

#include "base/platform/target.h"
#include "keel/keel.h"
#include "subgraph_builder/graph/node_view.h"

namespace keel::core {

// The kinds of work for which both Keel and XNNPACK have fast kernels.
enum class OperatorKind : uint8_t {
  kFloatGemm,          // FULLY_CONNECTED and BATCH_MATMUL.
  kFloatLayer,         // Convolutions, pools and resizes, alone or in chains.
  kAttention,          // Fused attention, and the moments of normalizations.
  kCachedAttention,    // Masked attention over a cache that the graph writes.
  kElementwise,        // Fused regions of elementwise operators.
  kIntegerGemm,        // CONV_2D, FULLY_CONNECTED and BATCH_MATMUL with other integer weights.
  kInt4Gemm,           // FULLY_CONNECTED with int4 weights.
  kIntegerDepthwise,   // 8-bit DEPTHWISE_CONV_2D.
  kIntegerArithmetic,  // 8-bit additions, means, average pools and resizes.
  kByteTable,          // 8-bit elementwise operators and their chains, as one look-up.
  kQuantizedRegion,    // 8-bit and 16-bit arithmetic in generated code.
  kCopy,               // Padding, joining, and transpositions of rows or of few channels.
  kShortRows,          // SOFTMAX, SUM and MEAN over many short rows.
};

// Targets on which the two compare alike, because each side runs the same instructions on all.
enum class TargetClass : uint8_t {
  kSse,        // x86-64 without AVX.
  kAvx,        // Sandy Bridge and Ivy Bridge. Only XNNPACK uses their wide vectors.
  kAvx2,       // Haswell to Comet Lake, and Zen to Zen 3.
  kAvxVnni,    // Alder Lake on. Keel's dot products have not been timed on it.
  kAvx512,     // Skylake and Cascade Lake servers. Keel has wide vectors only in integer GEMMs.
  kAvx512Icl,  // Ice Lake and Zen 4 on.
  kNeon,       // Armv8.0, and CPUs with in-order cores alone. Neither can be modelled.
  kNeonDot,    // Cortex-A75 to A78 and X1, and Apple's up to A14 and M1.
  kNeonI8mm,   // Cortex-A710 and X2 on, and Apple's from A15 and M2 on.
  kSme,        // Arm's C1, and Apple's from A18 and M4 on.
  kUnknown,
};

struct Preference {
  bool prefers_keel;
  const char* reason;  // A literal, which `keel inspect` shows.
};

// It says who is preferred. Whether they can run the node is asked apart, in placement.h.
class PlacementPolicy {
 public:
  PlacementPolicy(const Target& target, keel_kernels asked);

  // For a fusion pass, which has no node yet.
  Preference decide(OperatorKind kind) const;
  Preference decide(const NodeView& node) const;
  // Whether Keel has a kernel for this node alone, and XNNPACK's is preferred to it.
  bool is_won_by_xnnpack(const NodeView& node) const;

 private:
  TargetClass target_class_;
  keel_kernels asked_;
};

}  // namespace keel::core
