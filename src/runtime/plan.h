#pragma once

#include <compare>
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

  // XNNPACK runs a partition as a whole, so a profiled run needs a plan whose partitions are split
  // into their steps. A plan without such partitions serves both kinds of run.
  bool serves(bool is_profiled) const {
    return !has_long_partitions_ || is_profiled == splits_partitions_;
  }
  // Whether a trim of the workspace has taken its partitions. It can then never run again.
  bool lost_partitions() const;

  // Takes the workspace's memory, and one padded buffer for each input and then each output. It is
  // cheap when nothing has moved.
  void bind(std::span<std::byte* const> buffers, Workspace& workspace);
  void run(const Resources& resources);

  // Whether the result is the same if these two have one buffer.
  bool can_share_buffer(size_t input, size_t output) const {
    return last_reads_[input] < first_writes_[output];
  }

  size_t bytes() const;

 private:
  friend class PlanBuilder;

  // The public constructor delegates to this one, so that the destructor runs if building fails.
  explicit Plan(std::shared_ptr<PlanOutline> outline) : outline_(std::move(outline)) {}

  // A point in a run. A node's accesses to memory count as happening in these phases.
  struct Moment {
    enum Phase : uint8_t {
      kStart,            // It reads the inputs that it can overwrite, and may write any output.
      kWritesOwnOutput,  // It writes an output that is the whole of its first one.
      kReadsOtherInputs,
    };

    int64_t node = -1;  // -1 for before the run.
    Phase phase = kStart;

    auto operator<=>(const Moment&) const = default;
  };

  struct Step {
    std::function<void(const KernelCall&)> run;
    uint32_t first_operand;
    uint32_t input_count;
    size_t scratch_offset;
    uint32_t described;  // Its place in the outline. For a whole partition, that of its first step.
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
  bool has_long_partitions_ = false;
  bool splits_partitions_ = false;
  size_t arena_bytes_ = 0;
  std::vector<Moment> last_reads_;    // By input.
  std::vector<Moment> first_writes_;  // By output.

  std::vector<std::byte*> bases_;
  std::vector<void*> operands_;
  uint64_t workspace_generation_ = 0;
  bool is_bound_ = false;
};

}  // namespace keel::core
