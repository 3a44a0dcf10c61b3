// Which positions of a padded sequence hold real tokens.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "src/tools/io/array.h"
#include "src/tools/tasks/task.h"

namespace keel::tools {

struct RealTokens {
  Shape shape;  // Of the mask: a batch and a length.
  std::vector<bool> is_real;

  // True if a tensor of this shape has a number, or a block of them, for each position.
  bool covers(std::span<const int64_t> tensor) const;
  // Leaves out the padded positions of such a tensor.
  std::vector<double> keep_real(std::span<const double> values) const;
};

// For the inputs that the runner has now. The mask is the input that the options name; or else one
// with "mask" in its name, or with ones and then zeros, beside token ids of the same shape. A
// tagger that takes only ids is padded with zeros. Nothing if there is no mask.
std::optional<RealTokens> find_real_tokens(const Session& session, const TaskOptions& options,
                                           Task task);

}  // namespace keel::tools
