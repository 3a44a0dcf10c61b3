// A profile over many runs, and all that is derived from it.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "keel/keel.h"
#include "src/tools/report/profile/roofline.h"
#include "src/tools/report/statistics.h"

namespace keel::tools {

// An operator of the file.
struct OperatorReport {
  keel_id id{};
  std::string type;
  std::string name;
  std::string weights;  // Their tensor's name.
  keel_fate fate = KEEL_FATE_RUN;
  std::vector<size_t> sources;  // The positions of the earlier operators whose outputs it reads.
  double ms = 0;
  std::string display_name;
  size_t module = 0;  // A position in ProfileReport::modules.
};

// Times are for all executions within one run.
struct StepReport {
  std::string kernel;
  std::string backend;
  std::string reason;
  uint64_t executions = 1;
  uint64_t flops = 0;  // Of one execution, as are the bytes.
  uint64_t bytes = 0;
  bool is_integer = false;
  std::vector<size_t> operators;  // Positions in ProfileReport::operators.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  double ms = 0;
  Statistics latency_ms;

  // In one run.
  Work work() const {
    return {static_cast<double>(flops) * executions, static_cast<double>(bytes) * executions,
            is_integer};
  }
};

// Steps that do the same work on the same shapes.
struct StepGroup {
  std::vector<size_t> steps;
  std::string operator_types;  // "CONV_2D+RELU"
  double ms = 0;
  Work work;
};

// The operators of one type or name scope.
struct OperatorGroup {
  std::string name;
  size_t count = 0;
  double ms = 0;
};

// A node of a tree. The whole model is at position 0, and a parent comes before its children.
struct ModuleReport {
  std::string name;  // "layer.1"
  std::string path;  // "bert.encoder.layer.1"
  size_t parent = 0;
  size_t depth = 0;
  size_t repeats = 1;  // In the summed tree, how many modules it stands for.
  size_t summed = 0;   // In the full tree, its position in the summed one.
  // With all that lies beneath it.
  size_t count = 0;  // The operators that took part in a step.
  double ms = 0;
};

// The model as it ran with one flag of the program changed.
struct SettingTrial {
  std::string flag;  // "--precision"
  std::string value;
  double speedup = 1;
  // The largest of any output: the norm of the difference over the norm of the output.
  std::optional<double> error;
};

struct Finding {
  std::string kind;
  std::string message;
  std::string action;
  std::vector<std::string> flags;  // The action as arguments of the program, if it is such.
  double ms = 0;                   // What it saves of a run if it was measured, or else the most.
  std::optional<double> speedup;   // As measured.
  std::string gain;                // In words. If it is empty, add_findings words those two.
  std::vector<size_t> steps;
};

struct DeviceReport {
  std::string name;
  std::string cpu;
  std::string architecture;
  std::string system;
  std::vector<std::string> features;
  size_t fast_cores = 0;  // The big ones that the process may use; 0 if that is not known.
};

struct InputReport {
  std::string name;
  int64_t length = 0;
  bool is_length_fixed = true;
  double padding_share = 0;
};

struct PaddingReport {
  keel_padding_state state = KEEL_PADDING_NONE;
  std::string reason;
  std::optional<size_t> mask_input;
};

// In billions a second. A figure that cannot be true is left out.
struct Rates {
  std::optional<double> gflops;
  std::optional<double> gbps;
  std::optional<double> roofline_share;
};

// A step's `ms` is its median. `total_ms` is the sum of those and of the median time outside any
// step: on a busy machine every run is disturbed somewhere, but a given step seldom is.
struct ProfileReport {
  std::shared_ptr<const Json> saved;  // The document that the next fields were read from.
  std::string model;
  std::string settings;
  DeviceReport device;
  int32_t threads = 1;
  std::string precision = "full";  // The one in effect.
  size_t runs = 0;
  double total_ms = 0;
  Statistics latency_ms;
  double waiting_share = 0;  // Of the runs' time, without a CPU.
  bool was_busy = false;     // The steps' times then leave that out.
  std::vector<InputReport> inputs;
  PaddingReport padding;
  std::vector<StepReport> steps;
  std::vector<OperatorReport> operators;
  std::vector<std::pair<int32_t, std::string>> subgraph_names;
  keel_memory_usage memory{};
  std::optional<bool> has_cache_folder;

  // Only the program measures these.
  std::optional<double> prepare_ms;
  std::optional<Roofline> roofline;
  std::vector<SettingTrial> trials;

  // Each of these lists has the slowest first.
  std::vector<StepGroup> step_groups;
  std::vector<OperatorGroup> by_type;
  std::vector<OperatorGroup> by_scope;
  bool is_scope_depth_given = false;
  std::vector<ModuleReport> modules;
  std::vector<ModuleReport> summed_modules;  // Siblings that differ by an index are one here.
  std::vector<Finding> findings;             // The most useful first.

  double share(double ms) const { return total_ms > 0 ? ms / total_ms : 0; }
  Rates rates(const Work& work, double ms) const;
  // The one that takes most of the step's time; null if it has none.
  const OperatorReport* main_operator(const StepReport& step) const;
  // What the reader must know before trusting the figures.
  std::vector<std::string> warnings() const;
};

}  // namespace keel::tools
