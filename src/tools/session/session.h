// A model and a runner, with the options that they were made from.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "keel/keel.hpp"
#include "src/tools/common/observer.h"

namespace keel::tools {

struct KernelOverride {
  std::string shape_key;  // "*" for every step.
  std::string parameters;
};

// keel.h documents these, as fields of the options of a model, a runner and a run.
struct SessionOptions {
  std::string model_path;
  std::optional<std::string> section;
  std::optional<std::string> cache_dir;
  size_t cache_budget_bytes = 0;
  std::optional<std::string> signature;
  int32_t threads = 0;
  keel_kernels kernels = KEEL_KERNELS_AUTO;
  keel_precision precision = KEEL_PRECISION_FULL;
  std::optional<std::string> skip_padding;  // The mask input, by name or index.
  std::string disabled_optimizations;
  std::vector<KernelOverride> overrides;
  size_t memory_limit = 0;
  double timeout_seconds = 0;
};

// As --precision spells it.
const char* precision_name(keel_precision precision);

Model open_model(const SessionOptions& options, bool allow_unavailable_operators = false);

// The results borrow from the arguments. The first fills `overrides`.
RunnerOptions runner_options(const SessionOptions& options, std::vector<keel_override>& overrides);
RunOptions run_options(const SessionOptions& options, Observer& observer);

// That of the signature.
int32_t selected_subgraph(const Model& model, const SessionOptions& options);

class Session {
 public:
  Session(Model model, SessionOptions options, Observer& observer,
          const std::vector<keel_id>& extra_outputs = {});

  const SessionOptions& options() const { return options_; }
  const std::string& path() const { return options_.model_path; }
  Observer& observer() const { return *observer_; }
  const Model& model() const { return model_; }
  Runner& runner() { return runner_; }
  const Runner& runner() const { return runner_; }

  // One run, which the timeout and the observer can stop. Returns its milliseconds.
  double run(bool profile = false);

 private:
  SessionOptions options_;
  Observer* observer_;
  Model model_;
  Runner runner_;
  bool has_run_ = false;
};

}  // namespace keel::tools
