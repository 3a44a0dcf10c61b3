#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "src/runtime/padding/position_chooser.h"
#include "src/runtime/plan.h"
#include "subgraph_builder/stage/stage.h"

namespace keel::core {

// What keel_runner_padding tells.
struct PaddingReport {
  keel_padding_state state = KEEL_PADDING_NONE;
  std::string reason = "there is no attention with a mask that comes from an input";
  keel_id obstacle{-1, -1};
  FileTensor mask = FileTensor::kNone;
  int64_t positions = 0;
  int64_t computed_positions = 0;
};

// Runs a stage at only the positions that its outputs need. It computes the masks first, and then
// takes a plan for about that many positions.
class PaddingSkipper {
 public:
  // Cuts the stage again, for each new length: to keep its graph would keep all folded weights.
  using Cutter = std::function<Stage(std::span<const Stage::Read>)>;

  // Null for a stage that has no masked attention. `ends_subgraph` says that it writes the results.
  static std::unique_ptr<PaddingSkipper> create(const Stage& stage, bool ends_subgraph, Cutter cut,
                                                const Resources& resources);

  const PaddingReport& report() const { return report_; }
  size_t bytes() const;

  // Does the work of `whole`, the stage's own plan, which is bound to these buffers.
  void run(Plan& whole, std::span<std::byte* const> buffers, const Resources& resources);

 private:
  struct ShortPlan {
    int64_t count;
    std::unique_ptr<Plan> plan;
  };
  struct ProbedInput {
    size_t index;
    std::vector<std::byte> contents;  // When `count_` was chosen.
  };

  void describe(const PaddingAnalysis& analysis, const ModelDescription& model);
  void prepare_probe(Graph graph, const Resources& resources);
  void choose_positions(std::span<std::byte* const> inputs, const Resources& resources);
  Plan* find_plan(const Resources& resources);
  std::unique_ptr<Plan> make_plan(const Resources& resources) const;

  Cutter cut_;
  std::vector<Stage::Read> reads_;
  PaddingPermission permission_;
  size_t node_count_ = 0;
  bool may_shorten_ = true;
  PaddingReport report_;

  std::optional<PositionChooser> chooser_;  // Nothing if the stage always runs whole.
  Graph probe_graph_;
  std::unique_ptr<Plan> probe_;
  std::vector<ProbedInput> probed_inputs_;
  std::optional<int64_t> count_;
  std::vector<ShortPlan> plans_;  // The most recently used first.
  std::vector<std::byte*> buffers_;
};

}  // namespace keel::core
