#pragma once

#include <cstddef>
#include <memory>
#include <unordered_map>
#include <vector>

#include "src/runtime/padding/padding_skipper.h"
#include "src/runtime/plan.h"
#include "src/runtime/slot.h"
#include "subgraph_builder/stage/stage.h"

namespace keel::core {

// A stage's plan, joined to the slots that it reads and writes.
class StagePlan {
 public:
  using SlotFinder = FunctionRef<Slot*(Port)>;

  // `shared_results` are the constant folder's, which it only holds. `padding` may be null.
  StagePlan(Stage stage, std::vector<Weights> shared_results,
            std::unique_ptr<PaddingSkipper> padding, SlotFinder find_slot,
            const Resources& resources);

  size_t end() const { return end_; }
  const Plan& plan() const { return plan_; }
  const PaddingSkipper* padding() const { return padding_.get(); }
  // Whether it can run before the inputs are set, and changes no state.
  bool is_self_contained() const { return reads_.empty() && assignments_.empty(); }

  // Whether the slots hold what the stage was planned for.
  bool fits() const;
  // Whether the stage has the same results if the two have one buffer.
  bool can_share_buffer(const Slot& read, const Slot& written) const;
  // Takes all memory, and gives the written slots their shapes.
  void bind(const Resources& resources);
  // Variables change only once every step has succeeded, but for large ones of which a slice is
  // replaced, such as KV caches. Those are updated in place.
  void run(const Resources& resources);

 private:
  struct Read {
    const Slot* slot;
    bool is_variable;
    Value expected;
  };
  struct Assignment {
    int32_t variable;
    size_t bytes;
    Slot* next;
  };

  size_t end_;
  std::vector<Weights> shared_results_;
  std::unique_ptr<PaddingSkipper> padding_;
  Plan plan_;
  std::vector<Read> reads_;
  std::vector<Assignment> assignments_;
  std::vector<Slot*> writes_;  // One for each output of the plan.
  // Which of the plan's inputs or outputs a slot is.
  std::unordered_map<const Slot*, size_t> input_of_;
  std::unordered_map<const Slot*, size_t> output_of_;
  std::vector<std::byte*> buffers_;
};

}  // namespace keel::core
