#include "src/runtime/precision/precision_trials.h"

#include <algorithm>
#include <string>
#include <unordered_map>
#include <utility>

#include "src/runtime/precision/channel_statistics.h"
#include "src/tuning/winners.h"

namespace keel::core {
namespace {

constexpr size_t kFewestRounds = 5;
constexpr size_t kMostRounds = 200;
constexpr double kRaceNanoseconds = 2e8;

void keep_least(double& least, double value) {
  least = least == 0 ? value : std::min(least, value);
}

void add_run(const Recorder& recorder, PrecisionTrials::Times& times) {
  std::map<Origin, double> of_run;
  for (const auto& [outline, timings] : recorder.entries()) {
    for (size_t i = 0; i < timings.size(); ++i) {
      for (const Origin origin : outline->graph.nodes[outline->steps[i].node].origins)
        of_run[origin] += static_cast<double>(timings[i].nanoseconds);
    }
  }
  for (const auto& [origin, nanoseconds] : of_run)
    keep_least(times.by_operator[origin], nanoseconds);
  keep_least(times.total, static_cast<double>(recorder.total()));
}

}  // namespace

PrecisionTrials::PrecisionTrials(const Runner& subject,
                                 const keel_precision_tuning_options& options)
    : subject_(subject), options_(options) {
  if (const auto& folder = subject.model().cache_folder();
      folder && subject.optimizations().enabled("tuning-records")) {
    parameters_ = read_winners(*folder, {subject.threads()});
  }
  const std::unique_ptr<Runner> full = make_runner(in_full_precision());
  for (size_t sample = 0; sample < options.sample_count; ++sample) {
    run(*full, sample);
    references_.emplace_back(*full);
  }
}

Optimizations PrecisionTrials::in_full_precision(std::string_view also_disabled) const {
  std::string disabled(also_disabled);
  for (const char* name : optimization_names()) {
    if (!subject_.optimizations().enabled(name)) disabled += concat(",", name);
  }
  return {subject_.optimizations().kernels(), disabled};
}

std::unique_ptr<Runner> PrecisionTrials::make_runner(const Optimizations& optimizations,
                                                     std::span<const keel_id> extra_outputs) {
  return std::make_unique<Runner>(subject_, Runner::CopyOptions{parameters_, weights_, workspace_,
                                                                &optimizations, extra_outputs});
}

std::unique_ptr<Runner> PrecisionTrials::make_runner(const LayerPrecisions& layers) {
  Optimizations optimizations = in_full_precision();
  optimizations.use_layer_precisions(std::make_shared<const LayerPrecisions>(layers));
  return make_runner(optimizations);
}

void PrecisionTrials::run(Runner& runner, size_t sample, bool is_profiled) const {
  const size_t count = runner.ports().count(Ports::Side::kInput);
  try {
    for (size_t i = 0; i < count; ++i) runner.set_input(i, options_.samples[sample * count + i]);
    runner.reset();
    runner.run({.profile = is_profiled,
                .timeout_seconds = options_.timeout_seconds,
                .should_cancel = options_.should_cancel,
                .user_data = options_.user_data});
  } catch (const Error& error) {
    if (error.status() == KEEL_CANCELLED) throw;
    fail(error.status(), "sample ", sample, ": ", error.what());
  }
}

std::vector<TunableLayer> PrecisionTrials::find_layers(Samples samples) {
  struct Found {
    uint64_t flops = 0;
    FileTensor input = FileTensor::kNone;  // Where it can be balanced.
    int64_t channels = 0;
    Digest weights;
  };
  std::map<Origin, Found> found;
  // Without these passes, each layer is a node of its own, and reads a tensor of the file.
  const Optimizations unfused = in_full_precision("f32-layers,product-batching,unread-rows,views");
  std::unique_ptr<Runner> runner = make_runner(unfused);
  run(*runner, samples[0], /*is_profiled=*/true);
  for (const auto& [outline, timings] : runner->recorder().entries()) {
    for (size_t i = 0; i < timings.size(); ++i) {
      const NodeView node(outline->graph, outline->graph.nodes[outline->steps[i].node]);
      if (!is_large_float_layer(node) || node.node().origins.empty()) continue;
      Found& layer = found[node.node().origins.front()];
      layer.flops += outline->steps[i].flops * timings[i].executions;
      layer.channels = node.input(1).shape.back();
      layer.weights = fingerprint(node.input(1));
      if (node.op() == Op::FULLY_CONNECTED) layer.input = node.input(0).source;
    }
  }

  // Each balance needs its own copy of the weights, so layers that share those share one.
  std::unordered_map<Digest, ChannelStatistics, Digest::Hash> statistics;
  std::map<FileTensor, size_t> extra_of_input;
  std::vector<keel_id> extra_outputs;
  for (const auto& [origin, layer] : found) {
    if (layer.input == FileTensor::kNone) continue;
    statistics.try_emplace(layer.weights, layer.channels);
    if (extra_of_input.try_emplace(layer.input, extra_outputs.size()).second)
      extra_outputs.push_back(subject_.model().description().id_of(layer.input));
  }
  runner = make_runner(unfused, extra_outputs);
  for (const size_t sample : extra_outputs.empty() ? Samples() : samples) {
    run(*runner, sample);
    const size_t first_extra = runner->ports().count(Ports::Side::kOutput) - extra_outputs.size();
    for (const auto& [origin, layer] : found) {
      if (layer.input == FileTensor::kNone) continue;
      statistics.at(layer.weights)
          .add(runner->ports().value(Ports::Side::kOutput,
                                     first_extra + extra_of_input[layer.input]));
    }
  }

  std::vector<TunableLayer> layers;
  for (const auto& [origin, layer] : found) {
    const auto channels = statistics.find(layer.weights);
    layers.push_back(
        {origin, layer.flops, channels != statistics.end() ? channels->second.balance() : nullptr});
  }
  return layers;
}

std::vector<double> PrecisionTrials::errors(const LayerPrecisions& layers, Samples samples) {
  std::vector<double> errors(samples.size());
  if (layers.empty()) return errors;
  const std::unique_ptr<Runner> runner = make_runner(layers);
  for (size_t i = 0; i < samples.size(); ++i) {
    run(*runner, samples[i]);
    errors[i] = references_[samples[i]].error_of(*runner);
  }
  return errors;
}

std::pair<PrecisionTrials::Times, PrecisionTrials::Times> PrecisionTrials::race(
    const LayerPrecisions& first, const LayerPrecisions& second) {
  const std::unique_ptr<Runner> runners[] = {make_runner(first), make_runner(second)};
  Times times[2];
  for (size_t round = 0; round < kMostRounds; ++round) {
    const double spent = static_cast<double>(round) * (times[0].total + times[1].total);
    if (round >= kFewestRounds && spent > kRaceNanoseconds) break;
    for (size_t side = 0; side < 2; ++side) {
      run(*runners[side], 0, /*is_profiled=*/true);
      add_run(runners[side]->recorder(), times[side]);
    }
  }
  return {std::move(times[0]), std::move(times[1])};
}

}  // namespace keel::core
