// Converters spell a one-dimensional convolution as one over an image of a single row or column.
#pragma once

#include <cstddef>
#include <optional>

#include "subgraph_builder/graph/value.h"

namespace keel::core {

// `sequence` is [batch, length, channels], and `axis` of the image has its length.
inline Value as_image(const Value& sequence, size_t axis) {
  Value image = sequence.like(sequence.shape);
  image.shape.insert_at(3 - axis, 1);
  return image;
}

inline bool is_image_of(const Value& sequence, const Value& image, size_t axis) {
  return sequence.rank() == 3 && as_image(sequence, axis).shape == image.shape &&
         same_encoding(sequence, image);
}

inline std::optional<size_t> sequence_axis(const Value& sequence, const Value& image) {
  for (const size_t axis : {2, 1}) {
    if (is_image_of(sequence, image, axis)) return axis;
  }
  return std::nullopt;
}

}  // namespace keel::core
