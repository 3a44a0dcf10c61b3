#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <unordered_map>
#include <vector>

#include "src/runtime/control/dynamic_step.h"
#include "src/runtime/control/plan_cache.h"
#include "src/runtime/slot.h"
#include "subgraph_builder/rows/leading_rows.h"
#include "subgraph_builder/stage/stage.h"

namespace keel::core {

class Executor;

// Runs one subgraph for one runner: stage, dynamic step, stage and so on. It plans each stage when
// it first meets that stage's shapes, and keeps a few recent plans.
class Frame {
 public:
  Frame(Executor& executor, const SourceGraph& source);

  Slot& input(size_t index) { return *inputs_[index]; }
  const Value& output(size_t index) const { return *outputs_[index]; }
  // The slot that the output is computed into. Null if it is an input or a constant of the file.
  Slot* output_slot(size_t index);
  bool passes_through(size_t index) const { return graph_.outputs[index] == graph_.inputs[index]; }

  size_t output_count() const { return outputs_.size(); }
  bool is_read_after_run(size_t input) const {
    return liveness_.is_needed_from(graph_.inputs[input], graph_.nodes.size());
  }
  // Says that the next run's input lies in the buffer of that output. The frame copies the input
  // elsewhere if the output would overwrite it too soon.
  void share_buffer(size_t input, size_t output) { shared_buffers_.push_back({input, output}); }
  void end_sharing() { shared_buffers_.clear(); }

  // Says that nothing needs the tokens after the first `count` of these inputs, which it borrows.
  // Where the graph allows it, they are not computed. A count of 0 stands for all.
  void limit_tokens(std::span<const TokenInput> inputs, int64_t count) {
    token_inputs_ = inputs;
    token_limit_ = count;
  }

  // False once a plan has shown that the graph does not allow it.
  bool can_limit_tokens() const { return can_limit_tokens_; }

  void run();
  // Plans as far as is possible without the inputs' data, and says whether that is the end.
  // `listener` may be null; it is told each plan on the way.
  bool prepare(Recorder* listener);

  // Of the first stage that has masked attention. Those after a dynamic node must have run.
  PaddingReport padding();

  void add_memory_usage(keel_memory_usage& usage) const;

 private:
  struct ExtraOutput {
    ValueId value;
    Slot* copy;
  };

  struct SharedBuffer {
    size_t input;
    size_t output;
  };

  static std::vector<ExtraOutput> find_extra_outputs(Executor& executor, const Graph& graph);
  static std::vector<ValueId> values_of(const std::vector<ExtraOutput>& extras);

  Slot& slot(ValueId id);
  const Value& value(ValueId id);
  StagePlan& stage(size_t begin);
  Slot* find_slot(Port port);
  Stage cut_stage(size_t begin, size_t end, PortReader read_port,
                  std::vector<Weights>& shared_results);
  Stage cut_again(size_t begin, size_t end, std::span<const Stage::Read> reads);
  bool limits_tokens(size_t begin) const {
    return begin == 0 && token_limit_ != 0 && can_limit_tokens_;
  }
  // Whether the stage could be cut down to the limit on tokens.
  bool keep_leading_tokens(Stage& stage) const;
  std::shared_ptr<StagePlan> plan_stage(size_t begin);
  DynamicStep& dynamic_step(size_t node);
  // Before nodes `begin` to `end` run, which are a stage if there is a plan and else a dynamic
  // node.
  void rescue_shared_inputs(size_t begin, size_t end, const StagePlan* plan);

  Executor& executor_;
  const SourceGraph& source_;
  const Graph& graph_;
  std::vector<ExtraOutput> extra_outputs_;
  Liveness liveness_;
  StageCutter cutter_;
  std::vector<bool> is_input_;  // By value.
  std::unordered_map<ValueId, Slot> slots_;
  std::vector<Slot*> inputs_;
  std::vector<const Value*> outputs_;
  std::vector<uint32_t> output_writers_;  // The node that writes each output, if one does.
  std::vector<SharedBuffer> shared_buffers_;
  PlanCache first_stage_;
  std::unordered_map<size_t, PlanCache> later_stages_;  // By first node.
  std::span<const TokenInput> token_inputs_;
  int64_t token_limit_ = 0;
  bool can_limit_tokens_ = true;
  std::unordered_map<int64_t, PlanCache> limited_stages_;  // By the limit.
  std::unordered_map<size_t, DynamicStep> dynamic_steps_;
};

}  // namespace keel::core
