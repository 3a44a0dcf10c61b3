// Finds whether the positions of a sequence mix only through masked attention, so that a run can
// leave out those that its outputs do not need. docs/internals/optimizations.md gives the argument.
//
// A value is "short" if it is computed only at the kept positions. It is then right at the needed
// ones, and finite at the others. Which are needed is for a run to tell, from the Demands.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "keel/keel.h"
#include "subgraph_builder/passes/pass.h"
#include "subgraph_builder/rows/axis_links.h"
#include "subgraph_builder/rows/mask_chain.h"

namespace keel::core {

// A run that skips positions keeps at least so many.
inline constexpr int64_t kFewestKeptPositions = 4;

// A cheap tensor whose contents tell that some positions are needed.
struct Demand {
  enum class Kind : uint8_t {
    kAttention,  // The keys that a query can see. Its tensors are the two bounds of the logits.
    kNonZero,    // The positions at which a weight or a condition is not zero.
    kZero,
    kIndices,  // The positions that a gather reads.
  };

  Kind kind;
  int64_t elements;
  // For kIndices, this is an axis of the range that they index.
  Axis position;
  std::optional<Axis> sequence;  // Nothing if it holds for every sequence of the batch.

  ValueId source = ValueId::kNone;  // For all but kAttention.
  // For kIndices: which number counts, of those that make one index.
  int64_t coordinate = 0;
  int64_t coordinates = 1;

  // The rest are for kAttention.
  MaskChain chain;
  bool has_queries = false;    // Whether rows belong to positions, and matter only with those.
  std::optional<Axis> query;   // Nothing if they all have one mask.
  float gap = 0;               // A key gets no weight if its logit is this far below another's.
  bool marks_padding = false;  // It is made from the mask that the caller named.
};

// An output whose rows at padded positions the caller does not need.
struct PaddedOutput {
  size_t index;
  Value encoding;
  Axes positions;
  std::optional<Axis> sequence;
};

// What a run needs to know in order to choose its positions.
struct PositionRules {
  int64_t positions = 0;
  // 1 also for a batch whose sequences cannot be told apart in every short value.
  int64_t sequences = 1;
  std::vector<bool> is_always_needed;  // By position.
  std::vector<Demand> demands;
  std::vector<PaddedOutput> padded_outputs;
};

// The caller's word that results at masked positions are not needed.
struct PaddingPermission {
  ValueId mask = ValueId::kNone;  // One of the graph's inputs, or none for no permission.
  std::vector<bool> is_a_result;  // By output: false for state, and for what later nodes read.
};

struct PaddingAnalysis {
  keel_padding_state state = KEEL_PADDING_NONE;
  const char* reason = nullptr;  // With an obstacle, it is said of that.
  std::optional<Origin> obstacle;
  ValueId mask_input = ValueId::kNone;
  PositionRules rules;

  // The rest says how to write the shorter graphs.
  Graph graph;                   // The given one, in fewer kinds of operator.
  std::vector<Axes> short_axes;  // By value.
  std::vector<std::vector<Axes>>
      operands;  // By node: the short axes that it takes each input with.
  // By value: a constant whose first element it holds at every position that is not needed. None
  // stands for zero.
  std::vector<ValueId> fillers;
};

// A quick test that spares most graphs the analysis.
bool may_have_masked_attention(const Graph& graph);

// `graph` is a stage's, before any pass.
PaddingAnalysis analyze_padding(Graph graph, const PaddingPermission& permission,
                                const PassContext& context);

}  // namespace keel::core
