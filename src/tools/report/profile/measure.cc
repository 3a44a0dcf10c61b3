#include "src/tools/report/profile/measure.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "src/tools/common/names.h"
#include "src/tools/io/array.h"
#include "src/tools/report/profile/findings.h"
#include "src/tools/report/profile/groups.h"
#include "src/tools/session/bound_caches.h"

namespace keel::tools {
namespace {

constexpr double kMsPerNanosecond = 1e-6;

// Unlike the standard deviation, this does not follow a few disturbed runs.
double noise_of(const Statistics& statistics) { return statistics.p50 - statistics.min; }

std::vector<std::string> describe_all(const keel_tensor* tensors, size_t count) {
  std::vector<std::string> described;
  for (const keel_tensor& tensor : std::span(tensors, count)) {
    described.push_back(describe_tensor(TensorView(tensor)));
  }
  return described;
}

// True if activations or weights have 8 bits or fewer, so that the kernel can multiply integers.
bool has_integer_operand(const keel_step_info& step) {
  return std::any_of(step.inputs, step.inputs + step.input_count, [](const keel_tensor& tensor) {
    return tensor.type == KEEL_INT8 || tensor.type == KEEL_UINT8 || tensor.type == KEEL_INT4;
  });
}

// Gathers runs. They may take different branches, so a step is known by what it does.
class RunAccumulator {
 public:
  explicit RunAccumulator(Model model) : model_(std::move(model)) {}

  size_t runs() const { return totals_.size(); }

  void add(const Profile& profile) {
    const keel_profile_info info = profile.info();
    for (const auto& [id, fate] : profile.operators()) {
      // An operator that had a step in any run keeps that fate.
      keel_fate& known = report_.operators[operator_position(id)].fate;
      known = std::min(known, fate);
    }
    double outside_ms = info.nanoseconds * kMsPerNanosecond;
    for (size_t i = 0; i < info.step_count; ++i) {
      const keel_step_info step = profile.step(i);
      Samples& samples = samples_[step_position(step, i)];
      samples.times.push_back(static_cast<float>(step.nanoseconds * kMsPerNanosecond));
      samples.latest_run = runs();
      outside_ms -= step.nanoseconds * kMsPerNanosecond;
    }
    if (runs() == 0) add_allocations(info);
    totals_.push_back(info.nanoseconds * kMsPerNanosecond);
    outside_steps_.push_back(outside_ms);
  }

  ProfileReport finish() && {
    report_.runs = runs();
    report_.latency_ms = statistics_of(totals_);
    for (size_t i = 0; i < samples_.size(); ++i) {
      const std::vector<float>& times = samples_[i].times;
      const double share_of_runs = static_cast<double>(times.size()) / runs();
      StepReport& step = report_.steps[i];
      step.latency_ms = statistics_of({times.begin(), times.end()});
      step.start_ms = report_.total_ms;
      step.ms = share_of_runs * step.latency_ms.p50;
      step.noise_ms = share_of_runs * noise_of(step.latency_ms);
      report_.total_ms += step.ms;
      report_.noise_ms += step.noise_ms;
    }
    report_.total_ms += statistics_of(outside_steps_).p50;
    return std::move(report_);
  }

 private:
  struct Samples {
    std::vector<float> times;  // One for each run that had the step.
    size_t latest_run = 0;
  };
  using StepKey = std::pair<int64_t, std::string>;  // The first operator, and the kernel.

  size_t operator_position(keel_id id) {
    const auto [entry, is_new] =
        operator_positions_.try_emplace(key_of(id), report_.operators.size());
    if (is_new) {
      report_.operators.push_back({.id = id,
                                   .type = model_.op(id).type,
                                   .name = std::string(operator_name(model_, id)),
                                   .fate = KEEL_FATE_REMOVED,
                                   .work = estimate_work(model_, id)});
    }
    return entry->second;
  }

  size_t step_position(const keel_step_info& step, size_t index) {
    const StepKey key(step.operator_count == 0 ? -1 : key_of(step.operators[0]), step.kernel);
    const auto is_free = [&](size_t position) { return samples_[position].latest_run < runs(); };
    if (index < keys_.size() && keys_[index] == key && is_free(index)) return index;
    if (runs() > 0) {
      for (const size_t position : step_positions_[key]) {
        if (is_free(position)) return position;
      }
    }
    step_positions_[key].push_back(keys_.size());
    keys_.push_back(key);
    samples_.emplace_back();
    add_step(step);
    return keys_.size() - 1;
  }

  void add_step(const keel_step_info& step) {
    StepReport added{.kernel = step.kernel,
                     .backend = step.backend,
                     .reason = step.reason,
                     .partition = step.partition,
                     .executions = step.executions,
                     .flops = step.flops,
                     .bytes = step.bytes,
                     .is_integer = has_integer_operand(step),
                     .inputs = describe_all(step.inputs, step.input_count),
                     .outputs = describe_all(step.outputs, step.output_count)};
    for (const keel_id id : std::span(step.operators, step.operator_count)) {
      added.operators.push_back(operator_position(id));
    }
    report_.steps.push_back(std::move(added));
  }

  void add_allocations(const keel_profile_info& info) {
    for (const keel_allocation& each : std::span(info.allocations, info.allocation_count)) {
      report_.allocations.push_back(
          {each.tensor.index < 0 ? "(temporary)" : model_.tensor(each.tensor).name, each});
    }
  }

  Model model_;
  ProfileReport report_;
  std::vector<double> totals_;
  std::vector<double> outside_steps_;
  std::vector<Samples> samples_;
  std::vector<StepKey> keys_;
  std::map<StepKey, std::vector<size_t>> step_positions_;
  std::unordered_map<int64_t, size_t> operator_positions_;
};

ProfileReport record(Session& session, const Schedule& schedule) {
  RunAccumulator accumulator(session.model());
  for (const Stopwatch stopwatch; schedule.wants_more(accumulator.runs(), stopwatch);) {
    session.run(/*profile=*/true);
    accumulator.add(session.runner().profile());
  }
  ProfileReport report = std::move(accumulator).finish();
  report.threads = session.runner().threads();
  report.precision = precision_name(session.runner().precision());
  report.memory = session.runner().memory();
  return report;
}

// A few runs of the same inputs on one thread, which show what the other threads are worth.
ProfileReport record_on_one_thread(const Session& session, Schedule schedule, size_t runs) {
  schedule.runs = std::min<size_t>(runs, 10);
  schedule.min_seconds = 0;
  SessionOptions options = session.options();
  options.threads = 1;
  Session alone(session.model(), options, session.observer());
  std::vector<Array> inputs;
  for (size_t i = 0; i < session.runner().input_count(); ++i)
    inputs.emplace_back(session.runner().input(i));
  const BoundCaches caches(alone, std::move(inputs));
  caches.bind(alone.runner());
  alone.run();
  return record(alone, schedule);
}

}  // namespace

ProfileReport measure_profile(Session& session, const ProfileOptions& options) {
  ProfileReport report = record(session, options.schedule);
  report.model = session.path();
  report.settings = options.settings;
  add_groups(report, options.scope_depth);
  std::optional<ProfileReport> one_thread;
  if (!options.is_quick) {
    const keel_memory_usage& memory = report.memory;
    report.roofline = measure_roofline(
        report.threads, memory.weight_bytes + memory.workspace_bytes + memory.tensor_bytes);
    if (report.threads > 1)
      one_thread = record_on_one_thread(session, options.schedule, report.runs);
  }
  add_findings(report, one_thread);
  return report;
}

}  // namespace keel::tools
