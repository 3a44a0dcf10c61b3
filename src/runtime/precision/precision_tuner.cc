#include "src/runtime/precision/precision_tuner.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "base/arithmetic.h"
#include "src/runtime/precision/precision.h"
#include "src/runtime/precision/precision_trials.h"
#include "src/tuning/precision_record.h"

namespace keel::core {
namespace {

// Each group of neighbouring layers costs a trial of its own, on this many samples.
constexpr size_t kMostGroups = 96;
constexpr size_t kSamplesPerGroup = 2;
constexpr double kLeastSpeedup = 1.02;
// The held-back samples are few too, so they must leave some of the budget for unseen ones.
constexpr double kShareForCheck = 0.9;
constexpr size_t kMostAttempts = 4;

// What the error on an unseen sample should stay below. The fewer were seen, the wider the margin.
double projected_error(const std::vector<double>& errors) {
  const auto count = static_cast<double>(errors.size());
  const double largest = std::ranges::max(errors);
  if (std::isinf(largest)) return largest;
  const double mean = std::reduce(errors.begin(), errors.end()) / count;
  double squares = 0;
  for (const double error : errors) squares += (error - mean) * (error - mean);
  const double deviation = std::sqrt(squares / std::max(count - 1, 1.0));
  return std::max(largest * (1 + 0.5 / std::sqrt(count)), mean + 3 * deviation);
}

// Some layers at one reduced precision.
struct Group {
  LayerPrecisions layers;
  double flops = 0;
  double squared_error = 0;  // With all other layers in full precision.
};

// One reduced precision, and the layers that it makes faster.
struct Level {
  std::vector<Group> groups;
  bool is_sorted = false;  // Those that save the most for their error first.
};

LayerPrecisions with_groups(LayerPrecisions layers, std::span<const Group> groups) {
  for (const Group& group : groups) {
    for (const auto& [origin, layer] : group.layers) layers[origin] = layer;
  }
  return layers;
}

class PrecisionTuner {
 public:
  PrecisionTuner(const Runner& subject, const keel_precision_tuning_options& options)
      : subject_(subject), options_(options), trials_(subject, options) {
    for (size_t i = 0; i < options.sample_count; ++i)
      (i % 3 == 1 ? held_back_ : seen_).push_back(i);
    layers_ = trials_.find_layers(seen_);
    if (has_instructions(subject.target(), KEEL_PRECISION_BFLOAT16))
      add_level(KEEL_PRECISION_BFLOAT16);
    if (subject.optimizations().enabled("weight-quantization"))
      add_level(KEEL_PRECISION_DYNAMIC_INT8);
  }

  // The held-back samples only accept a choice, or send the search back with a smaller budget.
  keel_precision_tuning_result run() {
    keel_precision_tuning_result result{
        .layer_count = layers_.size(), .check_sample_count = held_back_.size(), .speedup = 1};
    const double allowed = kShareForCheck * options_.max_error;
    double budget = options_.max_error;
    for (size_t attempt = 0; attempt < kMostAttempts; ++attempt) {
      LayerPrecisions choice = choose(budget);
      if (choice.empty()) break;
      const std::vector<double> errors = trials_.errors(choice, seen_);
      const double check_error = std::ranges::max(trials_.errors(choice, held_back_));
      if (check_error > allowed) {
        budget = projected_error(errors) * std::max(kShareForCheck * allowed / check_error, 0.25);
        continue;
      }
      result.reduced_layer_count = choice.size();
      result.error = std::ranges::max(errors);
      result.check_error = check_error;
      result.speedup = speedup({}, choice);
      choice_ = std::move(choice);
      break;
    }
    return result;
  }

  const LayerPrecisions& choice() const { return choice_; }

  void report() const {
    for (const TunableLayer& layer : layers_) {
      const auto reduced = choice_.find(layer.origin);
      const keel_layer_precision reported{
          subject_.model().description().id_of(layer.origin),
          reduced != choice_.end() ? reduced->second.precision : KEEL_PRECISION_FULL, layer.flops};
      options_.report(options_.user_data, &reported);
    }
  }

 private:
  bool is_gain(double time_before, double time_after) const {
    return time_before >= time_after * kLeastSpeedup ||
           !subject_.optimizations().enabled("precision-timing");
  }

  double speedup(const LayerPrecisions& before, const LayerPrecisions& after) {
    const auto [slow, fast] = trials_.race(before, after);
    return (slow.total + 1) / (fast.total + 1);
  }

  // Its layers are those that it makes faster than the levels before it do.
  void add_level(keel_precision precision) {
    if (layers_.empty()) return;
    LayerPrecisions all;
    for (const TunableLayer& layer : layers_)
      all[layer.origin] = {precision,
                           precision == KEEL_PRECISION_DYNAMIC_INT8 ? layer.balance : nullptr};
    auto [before, after] = trials_.race(fastest_, all);
    Level level;
    const size_t group_size = ceil_div(layers_.size(), kMostGroups);
    for (const TunableLayer& layer : layers_) {
      // A layer that has no step of its own has been batched with one that has.
      if (!is_gain(before.by_operator[layer.origin], after.by_operator[layer.origin])) continue;
      if (level.groups.empty() || level.groups.back().layers.size() == group_size)
        level.groups.emplace_back();
      level.groups.back().layers[layer.origin] = fastest_[layer.origin] = all[layer.origin];
      level.groups.back().flops += static_cast<double>(layer.flops);
    }
    if (!level.groups.empty()) levels_.push_back(std::move(level));
  }

  // The errors of different layers are nearly independent, so their squares add up.
  void sort_by_gain(Level& level) {
    if (std::exchange(level.is_sorted, true)) return;
    const auto samples = std::span(seen_).first(std::min(seen_.size(), kSamplesPerGroup));
    for (Group& group : level.groups) {
      for (const double error : trials_.errors(group.layers, samples))
        group.squared_error += error * error;
    }
    std::ranges::sort(level.groups, {}, [](const Group& group) {
      return std::pair(group.squared_error / (group.flops + 1), group.layers.begin()->first);
    });
  }

  LayerPrecisions choose(double budget) {
    LayerPrecisions choice;
    for (Level& level : levels_) {
      const auto with_first = [&](size_t count) {
        return with_groups(choice, std::span(level.groups).first(count));
      };
      const auto fits = [&](size_t count) {
        return projected_error(trials_.errors(with_first(count), seen_)) <= budget;
      };
      size_t fitting = level.groups.size();
      if (!fits(fitting)) {
        sort_by_gain(level);
        for (size_t too_many = std::exchange(fitting, 0); too_many - fitting > 1;) {
          const size_t middle = std::midpoint(fitting, too_many);
          (fits(middle) ? fitting : too_many) = middle;
        }
      }
      // Layers that gain alone can lose together, by the fusions that they break.
      if (fitting == 0) continue;
      const auto [before, after] = trials_.race(choice, with_first(fitting));
      if (is_gain(before.total, after.total)) choice = with_first(fitting);
    }
    return choice;
  }

  const Runner& subject_;
  const keel_precision_tuning_options& options_;
  PrecisionTrials trials_;
  std::vector<size_t> seen_;
  std::vector<size_t> held_back_;
  std::vector<TunableLayer> layers_;
  std::vector<Level> levels_;  // The most precise first.
  LayerPrecisions fastest_;    // With all of those.
  LayerPrecisions choice_;
};

}  // namespace

keel_precision_tuning_result tune_precision(const Runner& subject,
                                            const keel_precision_tuning_options& options) {
  require_argument(options.max_error > 0 && std::isfinite(options.max_error),
                   "the largest error must be positive and finite");
  require_argument(options.sample_count >= 2,
                   "choosing precisions needs at least 2 samples, since some are held back to "
                   "check the choice; there are ",
                   options.sample_count);
  require_argument(subject.optimizations().kernels() != KEEL_KERNELS_REFERENCE,
                   "the reference kernels have only full precision");
  const Model& model = subject.model();
  model.create_tuning_folder();
  const std::string path = precision_record_path(model, subject.subgraph()).value_or("");
  require_writable_precision_record(path);

  PrecisionTuner tuner(subject, options);
  const keel_precision_tuning_result result = tuner.run();
  write_precision_record(path, model.description(), tuner.choice());
  if (options.report != nullptr) tuner.report();
  return result;
}

}  // namespace keel::core
