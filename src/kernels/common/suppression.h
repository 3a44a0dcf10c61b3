// NON_MAX_SUPPRESSION_V4 and V5, around the two loops that have a plain and a vector form.
#pragma once

#include <cstddef>
#include <span>

#include "src/kernels/common/box_selection.h"
#include "src/kernels/kernel.h"

namespace keel::core {

// Lists the boxes whose scores exceed `floor`, in order. There is room for all. Returns how many.
using ListCandidates = size_t (*)(std::span<const float> scores, float floor,
                                  BoxCandidate* candidates);

// Without `measure`, boxes are compared one by one.
Kernel suppression_kernel(const KernelRequest& node, ListCandidates list,
                          MeasureOverlaps measure = nullptr);

}  // namespace keel::core
