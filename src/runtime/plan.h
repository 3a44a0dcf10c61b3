#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "src/profile/outline.h"
#include "src/runtime/resources.h"
#include "subgraph_builder/xnnpack/partition.h"

namespace keel::core {

// A flat list of steps that computes one graph of known shapes. Running it allocates nothing.
class Plan {
 public:
  // Optimizes the graph, picks and builds its kernels, and lays out its memory.
  Plan(Graph graph, std::vector<Origin> folded, const Resources& resources);
  ~Plan();
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  // The optimized graph. An output that is a constant needs no memory from the caller.
  const Graph& graph() const { return outline_->graph; }
  const std::shared_ptr<PlanOutline>& outline() const { return outline_; }

  // Takes the workspace's memory, and one padded buffer for each input and then each output. It is
  // cheap when nothing has moved.
  void bind(std::span<std::byte* const> buffers, Workspace& workspace);
  void run(const Resources& resources);

  // Whether the result is the same if these two have one buffer.
  bool can_share_buffer(size_t input, size_t output) const {
    return uses_[input] < uses_[graph().inputs.size() + output];
  }

  size_t bytes() const;

 private:
  friend class PlanBuilder;

  struct Step {
    std::function<void(const KernelCall&)> run;
    uint32_t first_operand;
    uint32_t input_count;
    size_t scratch_offset;
  };

  // An operand's address is an offset from one of the bases: null, the arena, or a buffer.
  static constexpr uint32_t kAbsolute = 0;
  static constexpr uint32_t kArena = 1;
  static constexpr uint32_t kFirstBuffer = 2;
  struct Location {
    uint32_t base;
    uintptr_t offset;
  };

  std::shared_ptr<PlanOutline> outline_;
  std::vector<Step> steps_;
  std::vector<Location> locations_;
  std::vector<std::unique_ptr<XnnPartition>> partitions_;
  size_t arena_bytes_ = 0;
  // When each input is last read, and then when each output is first written, on a scale on which
  // an earlier read never suffers from a later write. See PlanBuilder::time_buffers.
  std::vector<uint64_t> uses_;

  std::vector<std::byte*> bases_;
  std::vector<void*> operands_;
  uint64_t workspace_generation_ = 0;
  bool is_bound_ = false;
};

}  // namespace keel::core
