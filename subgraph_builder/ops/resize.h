// RESIZE_BILINEAR and RESIZE_NEAREST_NEIGHBOR over NHWC images.
#pragma once

#include "subgraph_builder/ops/definition.h"

namespace keel::core {

struct ResizeAttributes {
  bool align_corners = false;
  bool half_pixel_centers = false;

  bool operator==(const ResizeAttributes&) const = default;
};

void define_resize_operators(OpTable& table);

}  // namespace keel::core
