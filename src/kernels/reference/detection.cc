#include <algorithm>
#include <limits>

#include "src/kernels/common/detection.h"
#include "src/kernels/common/real_values.h"
#include "src/kernels/common/suppression.h"
#include "src/kernels/reference/families.h"
#include "subgraph_builder/ops/detection.h"
#include "subgraph_builder/ops/registry.h"

namespace keel::core {
namespace {

size_t list_candidates(std::span<const float> scores, float floor, BoxCandidate* candidates) {
  size_t count = 0;
  for (int32_t i = 0; i < std::ssize(scores); ++i) {
    if (scores[i] > floor) candidates[count++] = {scores[i], i};
  }
  return count;
}

Kernel non_max_suppression(const KernelRequest& node) {
  return suppression_kernel(node, list_candidates);
}

Kernel detection(const KernelRequest& node) {
  const auto* options = find_custom<DetectionAttributes>(node.node());
  if (options == nullptr) return {};
  const int64_t boxes = node.input(1).shape[1];
  const int64_t columns = node.input(1).shape[2];
  const int64_t classes = options->classes;
  const RealReader reader(node.input(1));
  return detection_kernel(node, [=](const std::byte* scores, float* best, float* row) {
    for (int64_t i = 0; i < boxes; ++i) {
      reader.read(scores, (i + 1) * columns - classes, classes, row);
      best[i] = -std::numeric_limits<float>::infinity();
      for (int64_t label = 0; label < classes; ++label) best[i] = std::max(best[i], row[label]);
    }
  });
}

}  // namespace

void add_detection_kernels(KernelRegistry& registry) {
  registry.add_reference({Op::NON_MAX_SUPPRESSION_V4, Op::NON_MAX_SUPPRESSION_V5},
                         non_max_suppression);
  registry.add_reference({Op::CUSTOM}, detection);
}

}  // namespace keel::core
