#include "src/fallback/supervisor.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "src/fallback/agreement.h"
#include "src/fallback/child.h"

namespace keel::core {
namespace {

// Runs of the sample on each side. The fastest counts, since the first ones warm caches up.
constexpr int kRounds = 5;
constexpr uint64_t kUnmeasured = std::numeric_limits<uint64_t>::max();

// Whether the cause may lie in the moment: the user killed the app, or the system was busy.
bool is_retryable(keel_failure failure) {
  return failure == KEEL_FAILURE_CRASH || failure == KEEL_FAILURE_TIMEOUT ||
         failure == KEEL_FAILURE_OUT_OF_MEMORY || failure == KEEL_FAILURE_RUN_ERROR;
}

// One race can go wrong on a busy or hot machine, but each costs a compilation. So the pauses
// between them double, up to a limit.
bool is_time_to_race_again(uint64_t slower_launches) {
  constexpr uint64_t kLongestPause = 32;
  return slower_launches > 1 &&
         (std::has_single_bit(slower_launches) || slower_launches % kLongestPause == 0);
}

Outcome rejected(Outcome outcome, const Rejection& rejection) {
  outcome.verdict = KEEL_VERDICT_CPU;
  outcome.failure = rejection.failure;
  if (rejection.failure != KEEL_FAILURE_SLOWER) ++outcome.failure_count;
  outcome.detail = rejection.what();
  if (!rejection.log.empty()) outcome.log = rejection.log;
  outcome.remembered = false;
  return outcome;
}

[[noreturn]] void fail_for_changed_model() {
  fail(KEEL_IO_ERROR, "the model has been changed since it was opened");
}

void require_faster(const Outcome& outcome) {
  if (outcome.accelerator_nanoseconds < outcome.cpu_nanoseconds) return;
  throw Rejection(KEEL_FAILURE_SLOWER, "the accelerator is no faster than the CPU");
}

}  // namespace

bool is_stateful(const Model& model) { return !model.program().variables.empty(); }

void set_inputs(Runner& runner, std::span<const keel_tensor> inputs) {
  const size_t count = runner.ports().count(Ports::Side::kInput);
  require_argument(inputs.size() == count, "the model takes ", count, " inputs, not ",
                   inputs.size());
  for (size_t i = 0; i < count; ++i) runner.ports().validate_input(i, inputs[i]);
  for (size_t i = 0; i < count; ++i) runner.set_input(i, inputs[i]);
}

Supervisor::Supervisor(std::shared_ptr<const Model> model, std::shared_ptr<Workers> workers,
                       const keel_guard_options& options, keel_runner_options runner_options,
                       const keel_accelerator* accelerator)
    : model_(std::move(model)),
      options_(options),
      folder_(options.state_dir),
      identity_(digest_of(digest_of(options.device), digest_of(options.driver),
                          runner_options.signature != nullptr ? runner_options.signature : "")) {
  for (const char* const* word = options.child_command; word != nullptr && *word != nullptr;
       ++word) {
    child_command_.emplace_back(*word);
  }
  // The judge of the accelerator computes in float32, whatever the caller or the model allows.
  const char* disabled = runner_options.disabled_optimizations;
  const std::string switches = concat("declared-precision,", disabled != nullptr ? disabled : "");
  runner_options.disabled_optimizations = switches.c_str();
  runner_options.precision = KEEL_PRECISION_FULL;
  cpu_.emplace(model_, Runner::Shared{.workers = std::move(workers)}, runner_options);
  for (size_t i = 0; i < cpu_->ports().count(Ports::Side::kOutput); ++i) {
    output_types_.push_back(cpu_->ports().info(Ports::Side::kOutput, i).type);
  }
  if (options.sample_input_count != 0 || cpu_->ports().count(Ports::Side::kInput) == 0) {
    set_inputs(*cpu_, {options.sample_inputs, options.sample_input_count});
    offer_sample(*cpu_);
  }
  if (accelerator != nullptr) driver_.emplace(*accelerator);
  try {
    thread_ = std::thread([this] { run_thread(); });
  } catch (...) {
    if (driver_) driver_->disown();
    throw;
  }
}

Supervisor::~Supervisor() {
  {
    const std::scoped_lock lock(mutex_);
    is_cancelled_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void Supervisor::offer_sample(const Runner& runner) {
  const std::scoped_lock lock(mutex_);
  if (sample_ != nullptr || outcome_.verdict != KEEL_VERDICT_PENDING) return;
  std::vector<keel_tensor> inputs(runner.ports().count(Ports::Side::kInput));
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = runner.ports().input(i);
  sample_ = std::make_shared<Tensors>(inputs);
  changed_.notify_all();
}

Outcome Supervisor::outcome(double wait_seconds) const {
  constexpr double kLongestWait = 1e8;  // Years, yet short of what the clock can count.
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, std::chrono::duration<double>(std::min(wait_seconds, kLongestWait)),
                    [&] { return outcome_.verdict != KEEL_VERDICT_PENDING; });
  return outcome_;
}

bool Supervisor::can_serve(std::span<const keel_tensor> inputs) const {
  const std::scoped_lock lock(mutex_);
  return outcome_.verdict == KEEL_VERDICT_ACCELERATOR && driver_.has_value() &&
         std::ranges::equal(inputs, sample_->views(), have_same_layout);
}

Tensors Supervisor::serve(std::shared_ptr<const Tensors> inputs, bool begins_sequence) {
  const std::unique_ptr<Marker, void (*)(Marker*)> lowers(serving_.get(),
                                                          [](Marker* marker) { marker->lower(); });
  try {
    serving_->raise();
  } catch (const Error& error) {
    throw Rejection(KEEL_FAILURE_RUN_ERROR, error.what());
  }
  if (begins_sequence) driver_->reset(deadline(options_.run_timeout_seconds));
  Tensors outputs =
      driver_->run(std::move(inputs), output_types_.size(), deadline(options_.run_timeout_seconds))
          .outputs;
  if (!std::ranges::equal(outputs.views(), output_types_, {}, &keel_tensor::type)) {
    throw Rejection(KEEL_FAILURE_WRONG_OUTPUT, "an output has the wrong type");
  }
  return outputs;
}

void Supervisor::revoke(const Rejection& rejection) try {
  Outcome revoked = rejected(outcome(0), rejection);
  try {
    journal_->store(revoked);
  } catch (const Error& error) {
    revoked.status = error.status();  // The request matters more than the record.
  }
  publish(std::move(revoked));
} catch (const std::bad_alloc&) {
  abandon_for_lack_of_memory();
}

void Supervisor::abandon_for_lack_of_memory() {
  publish({.verdict = KEEL_VERDICT_CPU, .status = KEEL_OUT_OF_MEMORY});
}

void Supervisor::run_thread() try {
  Outcome outcome{.verdict = KEEL_VERDICT_CPU};
  try {
    outcome = decide();
  } catch (const Error& error) {
    outcome.status = error.status();
    outcome.detail = error.what();
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    outcome.status = KEEL_INTERNAL_ERROR;
    outcome.detail = error.what();
  }
  cpu_.reset();
  publish(std::move(outcome));
} catch (const std::bad_alloc&) {
  cpu_.reset();
  abandon_for_lack_of_memory();
}

void Supervisor::publish(Outcome outcome) {
  if (driver_ && outcome.verdict == KEEL_VERDICT_CPU) driver_->close();
  const std::scoped_lock lock(mutex_);
  outcome_ = std::move(outcome);
  changed_.notify_all();
}

Digest Supervisor::hash_subject() const {
  if (model_->was_file_modified()) fail_for_changed_model();
  return model_->sources().extend_digest(identity_, nullptr);
}

void Supervisor::require_same_subject() const {
  if (hash_subject() != subject_) fail_for_changed_model();
}

Outcome Supervisor::decide() {
  // Hashing reads the whole model, so it is done here and not while the app waits.
  subject_ = hash_subject();
  journal_.emplace(folder_, subject_);
  while (true) {
    std::unique_ptr<Marker> marker = wait_for_turn();
    if (std::optional<Outcome> verdict = recall(*marker)) return *std::move(verdict);
    std::unique_lock lock(mutex_);
    if (sample_ != nullptr) {
      lock.unlock();
      return attempt(*marker);
    }
    marker.reset();  // Another process may go ahead while this one has no request.
    changed_.wait(lock, [&] { return sample_ != nullptr || is_cancelled_; });
  }
}

std::unique_ptr<Marker> Supervisor::wait_for_turn() const {
  while (!is_cancelled_) {
    if (auto marker = journal_->claim_attempt()) return marker;
    std::this_thread::sleep_for(5 * kPollInterval);
  }
  fail(KEEL_CANCELLED, "the guard was released");
}

std::optional<Outcome> Supervisor::recall(const Marker& attempt) {
  stored_ = journal_->load();
  const bool died = journal_->find_death_in_service() || attempt.was_left_raised();
  if (died) {
    stored_ = rejected({.failure_count = stored_.failure_count},
                       {KEEL_FAILURE_CRASH, attempt.was_left_raised()
                                                ? "a process died while it tried the accelerator"
                                                : "a process died while the accelerator ran"});
    journal_->store(stored_);
  }
  stored_.remembered = true;
  if (stored_.verdict == KEEL_VERDICT_PENDING) return std::nullopt;
  if (stored_.failure == KEEL_FAILURE_SLOWER) {
    const uint64_t launches = journal_->slower_launches();
    if (launches <= options_.retries || is_time_to_race_again(launches)) return std::nullopt;
    journal_->count_slower_launch();
    return stored_;
  }
  const bool stands =
      stored_.verdict == KEEL_VERDICT_ACCELERATOR
          ? !driver_.has_value()  // Each process has to compile for itself.
          : died || !is_retryable(stored_.failure) || stored_.failure_count > options_.retries;
  return stands ? std::optional(stored_) : std::nullopt;
}

Outcome Supervisor::attempt(Marker& marker) {
  const bool was_adopted = stored_.verdict == KEEL_VERDICT_ACCELERATOR;
  Outcome outcome = was_adopted ? stored_ : Outcome{.failure_count = stored_.failure_count};
  set_inputs(*cpu_, sample_->views());
  run_on_cpu();            // A sample that fails here is not the accelerator's fault.
  require_same_subject();  // That run has packed the weights.
  marker.raise_durably();
  journal_->sync();
  try {
    if (!was_adopted && !child_command_.empty()) try_in_child(outcome);
    if (driver_) {
      try_in_process(outcome, !was_adopted);
      serving_ = journal_->claim_serving();
    }
    outcome.verdict = KEEL_VERDICT_ACCELERATOR;
    if (was_adopted) return outcome;
  } catch (const Rejection& rejection) {
    outcome = rejected(std::move(outcome), rejection);
  }
  require_same_subject();
  journal_->store(outcome);
  if (outcome.failure == KEEL_FAILURE_SLOWER && stored_.failure == KEEL_FAILURE_SLOWER) {
    journal_->count_slower_launch();
  }
  return outcome;
}

void Supervisor::try_in_child(Outcome& outcome) {
  if (options_.prepare_child != nullptr) {
    const std::span<const keel_tensor> sample = sample_->views();
    const char* fault = options_.prepare_child(options_.user_data, sample.data(), sample.size());
    if (fault != nullptr) fail(KEEL_IO_ERROR, "cannot prepare the child: ", last_lines(fault));
  }
  run_child(child_command_, deadline(options_.compile_timeout_seconds), options_.child_memory_limit,
            outcome);
  if (options_.read_child_result == nullptr) return;
  std::vector<keel_tensor> outputs(output_types_.size());
  keel_child_result result{outputs.data(), outputs.size(), outcome.compile_nanoseconds, 0};
  if (const char* fault = options_.read_child_result(options_.user_data, &result)) {
    throw Rejection(KEEL_FAILURE_WRONG_OUTPUT, last_lines(fault));
  }
  outcome.compile_nanoseconds = result.compile_nanoseconds;
  outcome.accelerator_nanoseconds = result.run_nanoseconds;
  require_agreement(*cpu_, copy_outputs(outputs), options_.tolerance);
  outcome.cpu_nanoseconds = kUnmeasured;
  for (int round = 0; round < kRounds; ++round) {
    cpu_->reset();
    outcome.cpu_nanoseconds = std::min(outcome.cpu_nanoseconds, run_on_cpu());
  }
  if (result.run_nanoseconds != 0) require_faster(outcome);
}

void Supervisor::try_in_process(Outcome& outcome, bool compares_speed) {
  const Deadline compiling = deadline(options_.compile_timeout_seconds);
  try {
    driver_->compile(compiling);
  } catch (const Rejection&) {
    outcome.compile_nanoseconds = compiling.elapsed_nanoseconds();
    throw;
  }
  outcome.compile_nanoseconds = compiling.elapsed_nanoseconds();
  // For a stateful model the rounds are one sequence, which tests the state too.
  cpu_->reset();
  uint64_t accelerator = kUnmeasured;
  uint64_t cpu = kUnmeasured;
  for (int round = 0; round < kRounds; ++round) {
    const Driver::Answer answer =
        driver_->run(sample_, output_types_.size(), deadline(options_.run_timeout_seconds));
    accelerator = std::min(accelerator, answer.nanoseconds);
    cpu = std::min(cpu, run_on_cpu());
    require_agreement(*cpu_, answer.outputs, options_.tolerance);
  }
  outcome.accelerator_nanoseconds = accelerator;
  outcome.cpu_nanoseconds = cpu;
  if (compares_speed) require_faster(outcome);
}

uint64_t Supervisor::run_on_cpu() {
  const Deadline running = deadline(options_.compile_timeout_seconds);
  cpu_->run({.timeout_seconds = running.seconds(),
             .should_cancel =
                 [](void* self) { return static_cast<Supervisor*>(self)->is_cancelled_.load(); },
             .user_data = this});
  return running.elapsed_nanoseconds();
}

}  // namespace keel::core
