#pragma once

#include <cstdint>
#include <forward_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "src/runtime/control/frame.h"
#include "src/runtime/resources.h"

namespace keel::core {

// What the frames of one runner share.
class Executor : public Workspace::Tenant {
 public:
  Executor(const Resources& resources, std::span<const keel_id> extra_outputs);

  Resources& resources() { return resources_; }
  // Of the settings that a folded constant can depend on.
  const Digest& settings_digest() const { return settings_digest_; }
  // Made on first use. No subgraph calls itself, so one frame serves all its callers.
  // `instead`, if it is given then, is the graph that runs in the subgraph's place.
  Frame& frame(int32_t subgraph, const SourceGraph* instead = nullptr);
  void call(Frame& callee, const DynamicStep& caller);
  // A hash of the steps whose calls are in progress; 0 in the subgraph that the runner runs.
  uint64_t call_path() const { return call_path_; }
  uint64_t runs() const { return runs_; }  // That have begun.
  // Copies of the tensors that the caller asked for besides the outputs.
  std::span<Slot> extra_outputs() { return extra_outputs_; }

  // Begins to run or to prepare.
  void begin();
  // Drops what only the outputs of the last run point into.
  void drop_results();
  keel_string keep_text(std::string_view text);
  // From here on, shapes that do not fit are the fault of this run's data.
  void note_shapes_from_data() { has_shapes_from_data_ = true; }
  bool has_shapes_from_data() const { return has_shapes_from_data_; }

  void add_memory_usage(keel_memory_usage& usage) const;

 private:
  Resources resources_;
  Digest settings_digest_;
  std::vector<Slot> extra_outputs_;
  std::unordered_map<int32_t, std::unique_ptr<Frame>> frames_;  // By subgraph.
  std::forward_list<std::string> texts_;
  uint64_t call_path_ = 0;
  uint64_t runs_ = 0;
  bool has_shapes_from_data_ = false;
};

}  // namespace keel::core
