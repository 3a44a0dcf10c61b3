#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "subgraph_builder/passes/layer_precisions.h"

namespace keel::core {

// How the input channels of one layer are distributed.
class ChannelStatistics {
 public:
  explicit ChannelStatistics(int64_t channels) : power_sums_(channels) {}

  // Rows of float32.
  void add(const Value& input);
  // Null if there is nothing to go by.
  std::shared_ptr<const ChannelBalance> balance() const;

 private:
  std::vector<std::array<double, 4>> power_sums_;  // By channel: of x, x², x³ and x⁴.
  int64_t rows_ = 0;
};

}  // namespace keel::core
