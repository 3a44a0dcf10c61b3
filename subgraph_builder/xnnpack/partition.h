#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "subgraph_builder/graph/node_view.h"
#include "subgraph_builder/xnnpack/workspace.h"
#include "weights/weight_cache.h"

struct pthreadpool;

namespace keel::core {

// Some of a plan's nodes as one XNNPACK subgraph and its runtime. Shapes never change: new shapes
// get a new partition, which avoids all that XNNPACK gets wrong when it reshapes.
class XnnPartition {
 public:
  // XNNPACK's memory planner is quadratic in the size of a subgraph.
  static constexpr size_t kMostNodes = 256;

  struct Member {
    NodeView node;
    uint32_t first_operand;  // Where its inputs, and then its outputs, are in the plan's operands.
  };
  // Masks of inputs, as in a Kernel.
  struct Traits {
    uint64_t packed_inputs;
    uint64_t overwritable_inputs;
  };

  // Null if XNNPACK refuses. The members must run in this order, with none of another partition
  // between them.
  static std::unique_ptr<XnnPartition> build(std::span<const Member> members,
                                             XnnWorkspace& workspace, WeightCache& weights,
                                             pthreadpool* pool);
  ~XnnPartition();
  XnnPartition(const XnnPartition&) = delete;
  XnnPartition& operator=(const XnnPartition&) = delete;

  Traits traits(size_t member) const;
  size_t bytes() const;

  // Needed before the first run, and whenever operands have moved or the workspace was trimmed.
  void bind(std::span<void* const> operands);
  // `pool` is the one that it was built with, or null to stay on this thread.
  void run(size_t member, pthreadpool* pool) const;

 private:
  struct Runtime;

  explicit XnnPartition(std::unique_ptr<Runtime> runtime);

  std::unique_ptr<Runtime> runtime_;
};

}  // namespace keel::core
