#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "src/runtime/precision/output_error.h"
#include "subgraph_builder/passes/layer_precisions.h"

namespace keel::core {

// A layer whose precision can be reduced.
struct TunableLayer {
  Origin origin;
  uint64_t flops = 0;
  std::shared_ptr<const ChannelBalance> balance;
};

// Runs copies of a runner on the caller's samples, with chosen precisions.
class PrecisionTrials {
 public:
  using Samples = std::span<const size_t>;  // Their indices.

  // What is fastest in a few runs of the first sample.
  struct Times {
    double total = 0;
    std::map<Origin, double> by_operator;  // Of the steps that each has a part in.
  };

  PrecisionTrials(const Runner& subject, const keel_precision_tuning_options& options);

  // In the file's order. Their balances follow from these samples alone.
  std::vector<TunableLayer> find_layers(Samples samples);
  // Of each sample, from full precision.
  std::vector<double> errors(const LayerPrecisions& layers, Samples samples);
  // The two take turns.
  std::pair<Times, Times> race(const LayerPrecisions& first, const LayerPrecisions& second);

 private:
  Optimizations in_full_precision(std::string_view also_disabled = {}) const;
  std::unique_ptr<Runner> make_runner(const Optimizations& optimizations,
                                      std::span<const keel_id> extra_outputs = {});
  std::unique_ptr<Runner> make_runner(const LayerPrecisions& layers);
  void run(Runner& runner, size_t sample, bool is_profiled = false) const;

  const Runner& subject_;
  const keel_precision_tuning_options& options_;
  ParametersByShape parameters_;
  WeightCache weights_;  // What is packed only for a trial must not stay in the model's cache.
  std::shared_ptr<Workspace> workspace_ = std::make_shared<Workspace>();
  std::vector<ReferenceOutputs> references_;  // By sample.
};

}  // namespace keel::core
