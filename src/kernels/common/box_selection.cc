#include "src/kernels/common/box_selection.h"

#include <algorithm>
#include <cmath>

namespace keel::core {
namespace {

Box with_ordered_corners(const Box& box) {
  return {std::min(box[0], box[2]), std::min(box[1], box[3]), std::max(box[0], box[2]),
          std::max(box[1], box[3])};
}

float area(const Box& box) {
  return std::max(box[2] - box[0], 0.F) * std::max(box[3] - box[1], 0.F);
}

float intersection_over_union(const Box& first, const Box& second) {
  const Box a = with_ordered_corners(first);
  const Box b = with_ordered_corners(second);
  if (area(a) <= 0 || area(b) <= 0) return 0;
  const float shared = area(
      {std::max(a[0], b[0]), std::max(a[1], b[1]), std::min(a[2], b[2]), std::min(a[3], b[3])});
  return shared / (area(a) + area(b) - shared);
}

// Compares a candidate with the boxes chosen since it was last looked at.
bool survives(BoxCandidate& candidate, const Box& box, std::span<const ChosenBox> chosen,
              const SuppressionRule& rule, const BulkComparison& bulk) {
  if (bulk.measure != nullptr) {
    bulk.measure(with_ordered_corners(box), bulk.corners, candidate.compared, std::ssize(chosen),
                 bulk.overlaps);
  }
  for (auto i = static_cast<int32_t>(chosen.size()) - 1; i >= candidate.compared; --i) {
    const float overlap =
        bulk.measure != nullptr ? bulk.overlaps[i] : intersection_over_union(box, chosen[i].box);
    if (overlap >= rule.overlap_threshold) return false;
    if (rule.sigma > 0 && overlap != 0) {
      candidate.score *= std::exp(-0.5F / rule.sigma * overlap * overlap);
      if (!(candidate.score > rule.score_floor)) return false;
    }
  }
  candidate.compared = static_cast<int32_t>(chosen.size());
  return true;
}

}  // namespace

std::span<ChosenBox> select_boxes(std::span<BoxCandidate> candidates,
                                  FunctionRef<Box(int32_t index)> box_of,
                                  const SuppressionRule& rule, std::span<ChosenBox> chosen,
                                  const Interrupt& interrupt, const BulkComparison& bulk) {
  // A heap, because few candidates are ever reached.
  const auto lower = [](const BoxCandidate& a, const BoxCandidate& b) {
    return BoxCandidate::ranks_higher(b, a);
  };
  auto end = candidates.end();
  std::make_heap(candidates.begin(), end, lower);
  size_t count = 0;
  while (count < chosen.size() && end != candidates.begin()) {
    interrupt.check();
    std::pop_heap(candidates.begin(), end, lower);
    BoxCandidate& best = *--end;
    const float score = best.score;
    const Box box = box_of(best.index);
    if (!survives(best, box, chosen.first(count), rule, bulk)) continue;
    if (best.score == score) {
      for (size_t i = 0; bulk.measure != nullptr && i < box.size(); ++i) {
        bulk.corners[i][count] = with_ordered_corners(box)[i];
      }
      chosen[count++] = {box, best};
    } else {
      std::push_heap(candidates.begin(), ++end, lower);
    }
  }
  return chosen.first(count);
}

}  // namespace keel::core
