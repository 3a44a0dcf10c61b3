#include "src/kernels/common/suppression.h"

#include <algorithm>

#include "src/kernels/common/scratch_layout.h"

namespace keel::core {

Kernel suppression_kernel(const KernelRequest& node, ListCandidates list, MeasureOverlaps measure) {
  const auto boxes = static_cast<size_t>(node.input(0).shape[0]);
  const int64_t most = node.output().elements();
  const size_t room = std::min(static_cast<size_t>(most), boxes);
  const bool soft = node.op() == Op::NON_MAX_SUPPRESSION_V5;
  ScratchLayout scratch;
  const auto candidate_array = scratch.add<BoxCandidate>(boxes);
  const auto chosen_array = scratch.add<ChosenBox>(room);
  const auto float_arrays = scratch.add<float>(room + kTailPadding / sizeof(float), 5);

  const auto run = [=](const KernelCall& call) {
    const SuppressionRule rule{.overlap_threshold = *call.input<float>(3),
                               .sigma = soft ? *call.input<float>(5) : 0,
                               .score_floor = *call.input<float>(4)};
    if (rule.sigma < 0) fail(KEEL_RUN_FAILED, "sigma must not be negative, but is ", rule.sigma);
    BoxCandidate* candidates = candidate_array.in(call);
    const size_t count = list({call.input<float>(1), boxes}, rule.score_floor, candidates);
    const auto floats = [&](size_t index) { return float_arrays.in(call, index); };
    const std::span<const ChosenBox> chosen =
        select_boxes({candidates, count}, [&](int32_t index) { return call.input<Box>(0)[index]; },
                     rule, {chosen_array.in(call), room}, call.interrupt,
                     {measure, {floats(0), floats(1), floats(2), floats(3)}, floats(4)});
    for (int64_t i = 0; i < most; ++i) {
      const BoxCandidate kept = i < std::ssize(chosen) ? chosen[i].candidate : BoxCandidate{};
      call.output<int32_t>(0)[i] = kept.index;
      if (soft) call.output<float>(1)[i] = kept.score;
    }
    *call.output<int32_t>(soft ? 2 : 1) = static_cast<int32_t>(chosen.size());
  };
  return {.run = run, .scratch_bytes = scratch.bytes()};
}

}  // namespace keel::core
