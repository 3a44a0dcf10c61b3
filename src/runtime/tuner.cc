#include "src/runtime/tuner.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>
#include <vector>

#include "src/tuning/shape_key.h"
#include "src/tuning/trial_log.h"
#include "src/tuning/winners.h"
#include "weights/cache_folder.h"

namespace keel::core {
namespace {

constexpr double kDefaultSeconds = 0.5;
constexpr size_t kFewestRounds = 5;
constexpr size_t kMostRounds = 400;
// A winner must gain this much in the median round, and gain in three rounds of four.
constexpr double kLeastSpeedup = 1.03;
// A shape with less of the run's time is not worth a record.
constexpr double kLeastShare = 0.002;

// What the steps of one shape did in one run.
struct Observation {
  double nanoseconds = 0;
  ParameterSet tunable = 0;
  bool is_on_xnnpack = false;
};
using Observations = std::map<std::string, Observation>;

// The model with one choice of parameters.
class Contestant {
 public:
  Contestant(const Runner& subject, const ParametersByShape& parameters,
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

// One shape's part in the trial of one candidate.
struct Entry {
  std::string shape;
  std::vector<double> speedups;  // One for each round, sorted once the race is over.

  double median() const { return speedups[speedups.size() / 2]; }
  bool wins() const { return median() >= kLeastSpeedup && speedups[speedups.size() / 4] > 1; }
};

const std::string& made_folder(const Model& model) {
  require_argument(model.cache_folder().has_value(),
                   "tuning needs a cache folder to keep its records in");
  CacheFolder(*model.cache_folder()).create();
  return *model.cache_folder();
}

class Tuner {
 public:
  Tuner(const Runner& subject, const keel_tuning_options& options)
      : subject_(subject),
        options_(options),
        folder_(made_folder(subject.model())),
        log_(folder_, subject.threads()),
        winners_(read_winners(folder_, subject.threads())),
        holder_(enter(winners_)),
        shapes_(holder_->run()) {}

  void run() {
    if (options_.restart) forget_shapes();
    for (size_t index = 0; index < kParameterCount; ++index) {
      const auto parameter = static_cast<Parameter>(index);
      for (const uint16_t value : candidate_values(parameter)) try_candidate(parameter, value);
    }
  }

 private:
  std::unique_ptr<Contestant> enter(const ParametersByShape& parameters) {
    return std::make_unique<Contestant>(
        subject_, parameters, workspace_,
        keel_run_options{.profile = true,
                         .timeout_seconds = options_.timeout_seconds,
                         .should_cancel = options_.should_cancel,
                         .user_data = options_.user_data});
  }

  void reenter_holder() {
    holder_.reset();
    holder_ = enter(winners_);
    shapes_ = holder_->run();
  }

  void forget_shapes() {
    for (const auto& [shape, seen] : shapes_) {
      winners_.erase(shape);
      log_.withdraw_all(shape);
    }
    write_winners(folder_, subject_.threads(), winners_);
    log_.flush();
    reenter_holder();
  }

  std::vector<Entry> choose_entries(Parameter parameter, const Parameters& candidate) const {
    double total = 0;
    for (const auto& [shape, seen] : shapes_) total += seen.nanoseconds;
    const bool asks_for_xnnpack =
        candidate.get<BackendChoice>(Parameter::kBackend) == BackendChoice::kXnnpack;
    std::vector<Entry> entries;
    for (const auto& [shape, seen] : shapes_) {
      if (const std::optional<double> speedup = log_.find(shape, candidate.text())) {
        const auto best = winners_.find(shape);
        const bool is_best = best != winners_.end() && best->second.with(candidate) == best->second;
        report(shape, candidate, {.speedup = *speedup, .is_best = is_best, .is_recalled = true});
      } else if ((seen.tunable & bit(parameter)) != 0 && seen.nanoseconds >= kLeastShare * total &&
                 (parameter != Parameter::kBackend || seen.is_on_xnnpack != asks_for_xnnpack)) {
        entries.push_back({shape});
      }
    }
    return entries;
  }

  void try_candidate(Parameter parameter, uint16_t value) {
    const Parameters candidate = Parameters().with(parameter, value);
    std::vector<Entry> entries = choose_entries(parameter, candidate);
    if (entries.empty()) return;
    ParametersByShape challenging = winners_;
    for (const Entry& entry : entries) {
      challenging[entry.shape] = challenging[entry.shape].with(candidate);
      log_.begin(entry.shape, candidate.text());
    }
    log_.flush();
    try {
      race(*enter(challenging), entries);
    } catch (const Error& error) {
      // A candidate may need more than the memory limit. It stays in the log without an end.
      if (error.status() == KEEL_OUT_OF_MEMORY) return;
      for (const Entry& entry : entries) log_.withdraw(entry.shape, candidate.text());
      log_.flush();
      throw;
    }
    for (const Entry& entry : entries) {
      if (entry.wins()) winners_[entry.shape] = challenging[entry.shape];
      log_.finish(entry.shape, candidate.text(), entry.median());
    }
    const bool has_news = std::ranges::any_of(entries, &Entry::wins);
    if (has_news) write_winners(folder_, subject_.threads(), winners_);
    log_.flush();
    for (const Entry& entry : entries) {
      report(entry.shape, candidate, {.speedup = entry.median(), .is_best = entry.wins()});
    }
    if (has_news) reenter_holder();
  }

  void race(Contestant& challenger, std::vector<Entry>& entries) {
    const double seconds =
        options_.seconds_per_candidate > 0 ? options_.seconds_per_candidate : kDefaultSeconds;
    const uint64_t start = monotonic_nanoseconds();
    const auto has_time = [&] {
      return static_cast<double>(monotonic_nanoseconds() - start) < seconds * 1e9;
    };
    for (size_t round = 0; round < kFewestRounds || (round < kMostRounds && has_time()); ++round) {
      Observations held = holder_->run();
      Observations challenged = challenger.run();
      for (Entry& entry : entries) {
        entry.speedups.push_back((held[entry.shape].nanoseconds + 1) /
                                 (challenged[entry.shape].nanoseconds + 1));
      }
    }
    for (Entry& entry : entries) std::ranges::sort(entry.speedups);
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
  TrialLog log_;
  std::shared_ptr<Workspace> workspace_ = std::make_shared<Workspace>();
  ParametersByShape winners_;
  std::unique_ptr<Contestant> holder_;  // Of the title: it runs with `winners_`.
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
  Tuner(subject, options).run();
}

}  // namespace keel::core
