#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "subgraph_builder/graph/graph.h"

namespace keel::core {

// Which node writes each value, and which read it, at the time of construction. Linear to build.
class UseDef {
 public:
  static constexpr uint32_t kNoNode = UINT32_MAX;

  explicit UseDef(const Graph& graph);

  // kNoNode for an input or a constant.
  uint32_t producer(ValueId id) const { return producers_[index_of(id)]; }
  // In order, with a node once for each time that it reads the value.
  std::span<const uint32_t> consumers(ValueId id) const {
    return {consumers_.data() + starts_[index_of(id)],
            consumers_.data() + starts_[index_of(id) + 1]};
  }
  bool is_output(ValueId id) const { return is_output_[index_of(id)]; }
  // The node that alone needs the value, or kNoNode. Only then can a fusion make the value vanish.
  uint32_t sole_consumer(ValueId id) const {
    return !is_output(id) && consumers(id).size() == 1 ? consumers(id)[0] : kNoNode;
  }

 private:
  std::vector<uint32_t> producers_;
  std::vector<uint32_t> starts_;
  std::vector<uint32_t> consumers_;
  std::vector<bool> is_output_;
};

}  // namespace keel::core
