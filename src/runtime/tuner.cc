#include "src/runtime/tuner.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "src/tuning/shape_key.h"
#include "src/tuning/trial_log.h"
#include "src/tuning/winners.h"

namespace keel::core {
namespace {

constexpr double kDefaultSeconds = 0.5;
constexpr size_t kFewestRounds = 5;
constexpr size_t kFewestFinalRounds = 15;
constexpr size_t kMostRounds = 400;
// What a winner must gain in the median round: a candidate on its shape, and all on the whole
// model.
constexpr double kLeastShapeSpeedup = 1.03;
constexpr double kLeastModelSpeedup = 1.01;
// A shape with less of the run's time is not worth a record.
constexpr double kLeastShare = 0.002;

// What the steps of one shape did in one run.
struct Observation {
  double nanoseconds = 0;
  ParameterSet tunable = 0;
  bool is_on_xnnpack = false;
};
using Observations = std::map<std::string, Observation>;

double total_nanoseconds(const Observations& shapes) {
  double total = 0;
  for (const auto& [shape, seen] : shapes) total += seen.nanoseconds;
  return total;
}

// The model with one choice of parameters.
class ProfiledRunner {
 public:
  ProfiledRunner(const Runner& subject, const ParametersByShape& parameters,
                 std::shared_ptr<Workspace> workspace, const keel_run_options& options)
      : runner_(subject, {parameters, weights_, std::move(workspace)}), options_(options) {
    run();  // The first run plans, and faults pages in.
  }

  Observations run() {
    runner_.reset();
    runner_.run(options_);
    Observations seen;
    for (const auto& [outline, timings] : runner_.recorder().entries()) {
      const std::vector<std::string>& keys = keys_of(outline);
      for (size_t i = 0; i < timings.size(); ++i) {
        Observation& shape = seen[keys[i]];
        shape.nanoseconds += static_cast<double>(timings[i].nanoseconds);
        shape.tunable |= outline->steps[i].tunable;
        shape.is_on_xnnpack |= outline->steps[i].partition >= 0;
      }
    }
    return seen;
  }

  // Each shape at its fastest, so that one stall does not make all others look negligible.
  Observations best_of_several_runs() {
    Observations best = run();
    for (size_t round = 1; round < kFewestRounds; ++round) {
      for (const auto& [shape, seen] : run()) {
        double& nanoseconds = best.try_emplace(shape, seen).first->second.nanoseconds;
        nanoseconds = std::min(nanoseconds, seen.nanoseconds);
      }
    }
    return best;
  }

 private:
  const std::vector<std::string>& keys_of(const std::shared_ptr<const PlanOutline>& outline) {
    const auto [found, is_new] = keys_.try_emplace(outline);
    for (size_t i = 0; is_new && i < outline->steps.size(); ++i) {
      const Graph& graph = outline->graph;
      found->second.push_back(shape_key({graph, graph.nodes[outline->steps[i].node]}));
    }
    return found->second;
  }

  WeightCache weights_;  // What a loser packs must not stay in the model's cache.
  Runner runner_;
  keel_run_options options_;
  std::unordered_map<std::shared_ptr<const PlanOutline>, std::vector<std::string>> keys_;
};

// How many times as fast the challenger was as the baseline, in each round of a race.
class Speedups {
 public:
  void add(double baseline_nanoseconds, double challenger_nanoseconds) {
    const double ratio = (baseline_nanoseconds + 1) / (challenger_nanoseconds + 1);
    sorted_.insert(std::ranges::upper_bound(sorted_, ratio), ratio);
  }
  double median() const { return sorted_[sorted_.size() / 2]; }
  // It must also have gained in three rounds of four.
  bool wins_by(double least) const { return median() >= least && sorted_[sorted_.size() / 4] > 1; }

 private:
  std::vector<double> sorted_;
};

// A candidate that has won on a shape. It is recorded only if the whole model wins the final race.
struct ProvisionalWinner {
  std::string shape;
  Parameters candidate;
  keel_tuning_trial trial;
};

class Tuner {
 public:
  Tuner(const Runner& subject, const keel_tuning_options& options)
      : subject_(subject),
        options_(options),
        folder_(subject.model().create_tuning_folder()),
        scope_{subject.threads(), subject.optimizations().precision()},
        log_(folder_, scope_),
        recorded_(read_winners(folder_, scope_)),
        winners_(recorded_) {}

  void run() {
    rebuild_baseline();
    if (options_.restart) forget_shapes();
    for (size_t index = 0; index < kParameterCount; ++index) {
      const auto parameter = static_cast<Parameter>(index);
      for (const uint16_t value : candidate_values(parameter)) try_candidate(parameter, value);
    }
    baseline_.reset();
    const std::optional<double> speedup = settle_provisional_winners();
    if (options_.model_speedup == nullptr) return;
    *options_.model_speedup = speedup         ? *speedup
                              : has_records() ? race_whole_model({}, recorded_).median()
                                              : 1;
  }

 private:
  std::unique_ptr<ProfiledRunner> make_runner(const ParametersByShape& parameters) {
    return std::make_unique<ProfiledRunner>(
        subject_, parameters, workspace_,
        keel_run_options{.profile = true,
                         .timeout_seconds = options_.timeout_seconds,
                         .should_cancel = options_.should_cancel,
                         .user_data = options_.user_data});
  }

  void rebuild_baseline() {
    baseline_.reset();
    baseline_ = make_runner(winners_);
    shapes_ = baseline_->best_of_several_runs();
  }

  bool has_records() const {
    return std::ranges::any_of(shapes_,
                               [&](const auto& shape) { return recorded_.contains(shape.first); });
  }

  void forget_shapes() {
    for (const auto& [shape, seen] : shapes_) {
      recorded_.erase(shape);
      log_.withdraw_all(shape);
    }
    write_winners(folder_, scope_, recorded_);
    log_.flush();
    winners_ = recorded_;
    rebuild_baseline();
  }

  // Takes a trial's result, be it new or from the log.
  void accept(const std::string& shape, const Parameters& candidate, const TrialLog::Result& result,
              bool is_recalled) {
    keel_tuning_trial trial{.speedup = result.speedup, .is_recalled = is_recalled};
    if (result.awaits_final_race) {
      winners_[shape] = winners_[shape].with(candidate);
      provisional_.push_back({shape, candidate, trial});
      return;
    }
    const auto record = recorded_.find(shape);
    trial.is_best = is_recalled && record != recorded_.end() &&
                    record->second.with(candidate) == record->second;
    report(shape, candidate, trial);
  }

  void try_candidate(Parameter parameter, uint16_t value) {
    const Parameters candidate = Parameters().with(parameter, value);
    const bool asks_for_xnnpack =
        candidate.get<BackendChoice>(Parameter::kBackend) == BackendChoice::kXnnpack;
    const double least_nanoseconds = kLeastShare * total_nanoseconds(shapes_);
    const size_t earlier_winners = provisional_.size();
    std::map<std::string, Speedups> untried;
    for (const auto& [shape, seen] : shapes_) {
      if (const std::optional<TrialLog::Result> result = log_.find(shape, candidate.text())) {
        accept(shape, candidate, *result, /*is_recalled=*/true);
      } else if ((seen.tunable & bit(parameter)) != 0 && seen.nanoseconds >= least_nanoseconds &&
                 (parameter != Parameter::kBackend || seen.is_on_xnnpack != asks_for_xnnpack)) {
        untried.try_emplace(shape);
      }
    }
    if (!untried.empty()) measure(candidate, untried);
    if (provisional_.size() != earlier_winners) rebuild_baseline();
  }

  void measure(const Parameters& candidate, std::map<std::string, Speedups>& shapes) {
    ParametersByShape challenger = winners_;
    for (const auto& [shape, speedups] : shapes) {
      challenger[shape] = challenger[shape].with(candidate);
      log_.begin(shape, candidate.text());
    }
    log_.flush();
    try {
      race(*baseline_, *make_runner(challenger), kFewestRounds,
           [&](Observations& before, Observations& after) {
             for (auto& [shape, speedups] : shapes)
               speedups.add(before[shape].nanoseconds, after[shape].nanoseconds);
           });
    } catch (const Error& error) {
      // A candidate may need more than the memory limit. It stays in the log without an end.
      if (error.status() == KEEL_OUT_OF_MEMORY) return;
      for (const auto& [shape, speedups] : shapes) log_.withdraw(shape, candidate.text());
      log_.flush();
      throw;
    }
    const auto result_of = [](const Speedups& speedups) {
      return TrialLog::Result{speedups.median(), speedups.wins_by(kLeastShapeSpeedup)};
    };
    for (const auto& [shape, speedups] : shapes)
      log_.finish(shape, candidate.text(), result_of(speedups));
    log_.flush();
    for (const auto& [shape, speedups] : shapes)
      accept(shape, candidate, result_of(speedups), /*is_recalled=*/false);
  }

  // Among many trials some win by chance, so all are measured afresh, together. Returns the model's
  // speed-up over the defaults if they are kept.
  std::optional<double> settle_provisional_winners() {
    if (provisional_.empty()) return std::nullopt;
    const Speedups over_defaults = race_whole_model({}, winners_);
    const bool are_kept =
        over_defaults.wins_by(kLeastModelSpeedup) &&
        (!has_records() || race_whole_model(recorded_, winners_).wins_by(kLeastModelSpeedup));
    if (are_kept) write_winners(folder_, scope_, winners_);
    for (const ProvisionalWinner& winner : provisional_)
      log_.finish(winner.shape, winner.candidate.text(), {.speedup = winner.trial.speedup});
    log_.flush();
    for (ProvisionalWinner& winner : provisional_) {
      winner.trial.is_best = are_kept;
      report(winner.shape, winner.candidate, winner.trial);
    }
    return are_kept ? std::optional(over_defaults.median()) : std::nullopt;
  }

  Speedups race_whole_model(const ParametersByShape& baseline,
                            const ParametersByShape& challenger) {
    Speedups speedups;
    const std::unique_ptr<ProfiledRunner> first = make_runner(baseline);
    race(*first, *make_runner(challenger), kFewestFinalRounds,
         [&](Observations& before, Observations& after) {
           speedups.add(total_nanoseconds(before), total_nanoseconds(after));
         });
    return speedups;
  }

  // The two take turns, and `visit` is shown each round.
  void race(ProfiledRunner& baseline, ProfiledRunner& challenger, size_t fewest_rounds,
            FunctionRef<void(Observations&, Observations&)> visit) const {
    const double seconds =
        options_.seconds_per_candidate > 0 ? options_.seconds_per_candidate : kDefaultSeconds;
    const uint64_t start = monotonic_nanoseconds();
    const auto has_time = [&] {
      return static_cast<double>(monotonic_nanoseconds() - start) < seconds * 1e9;
    };
    for (size_t round = 0; round < fewest_rounds || (round < kMostRounds && has_time()); ++round) {
      Observations before = baseline.run();
      Observations after = challenger.run();
      visit(before, after);
    }
  }

  void report(const std::string& shape, const Parameters& candidate,
              keel_tuning_trial trial) const {
    if (options_.report == nullptr) return;
    const std::string text = candidate.text();
    trial.shape_key = shape.c_str();
    trial.parameters = text.c_str();
    options_.report(options_.user_data, &trial);
  }

  const Runner& subject_;
  const keel_tuning_options& options_;
  const std::string& folder_;
  RecordScope scope_;
  TrialLog log_;
  std::shared_ptr<Workspace> workspace_ = std::make_shared<Workspace>();
  ParametersByShape recorded_;  // As the folder had them.
  std::vector<ProvisionalWinner> provisional_;
  ParametersByShape winners_;                 // Those two together.
  std::unique_ptr<ProfiledRunner> baseline_;  // It runs with `winners_`.
  Observations shapes_;
};

}  // namespace

void tune(const Runner& subject, const keel_tuning_options& options) {
  require_argument(
      options.seconds_per_candidate >= 0 && std::isfinite(options.seconds_per_candidate),
      "the time for each candidate must be finite and not negative");
  // Every runner would use the records, and they are keyed by neither of these.
  require_argument(subject.optimizations().kernels() == KEEL_KERNELS_AUTO &&
                       subject.optimizations().precision() != KEEL_PRECISION_BFLOAT16,
                   "tuning needs the automatic choice of kernels, and cannot be in bfloat16");
  require_argument(subject.optimizations().precision() != KEEL_PRECISION_TUNED,
                   "kernels are tuned before precisions, and not with them");
  Tuner(subject, options).run();
}

}  // namespace keel::core
