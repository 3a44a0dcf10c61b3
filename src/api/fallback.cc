#include "keel/fallback.h"

#include <array>

#include "base/platform/child_process.h"
#include "base/platform/fork.h"
#include "src/api/boundary.h"
#include "src/api/handles.h"
#include "src/fallback/guard.h"

using namespace keel::core;

struct keel_guard {
  Guard guard;
  CallState calls;
  uint32_t fork_depth = keel::platform::fork_depth();

  // Its threads, and what they had open of the accelerator, are then the parent's.
  bool is_inherited() const { return fork_depth != keel::platform::fork_depth(); }
};

namespace {

template <typename Handle>
auto& unwrap(Handle* handle) {
  require_argument(!required(handle, "the guard").is_inherited(),
                   "a guard cannot be used in a forked child; create another");
  return handle->guard;
}

void fill_default(double& value, double fallback, const char* name) {
  require_argument(value >= 0, name, " must be 0 or more");
  if (value == 0) value = fallback;
}

keel_guard_options read_guard_options(const keel_guard_options* given) {
  keel_guard_options options = read_options(given);
  require_argument(required(options.state_dir, "state_dir") != '\0', "state_dir is empty");
  required(options.device, "device");
  required(options.driver, "driver");
  if (options.sample_input_count != 0) required(options.sample_inputs, "sample_inputs");
  if (options.child_command != nullptr) {
    required(options.child_command[0], "the child's program");
    if (!keel::platform::has_child_processes()) {
      fail(KEEL_UNSUPPORTED,
           "this build of Keel starts no child processes; give the guard an accelerator alone");
    }
  }
  if (options.read_child_result != nullptr || options.prepare_child != nullptr) {
    required(options.child_command, "child_command");
  }
  require_argument(options.accelerator != nullptr || options.read_child_result != nullptr,
                   "a guard needs an accelerator, or read_child_result");
  fill_default(options.compile_timeout_seconds, 60, "compile_timeout_seconds");
  fill_default(options.run_timeout_seconds, 10, "run_timeout_seconds");
  fill_default(options.tolerance, 0.01, "tolerance");
  return options;
}

}  // namespace

const char* keel_failure_name(keel_failure failure) {
  static constexpr std::array<const char*, KEEL_FAILURE_RUN_ERROR + 1> kNames{
      nullptr,         "compile_error", "crash",  "timeout",
      "out_of_memory", "wrong_output",  "slower", "run_error"};
  const auto index = static_cast<size_t>(failure);
  return index < kNames.size() ? kNames[index] : nullptr;
}

keel_status keel_guard_create(keel_model* model, const keel_guard_options* given,
                              keel_guard** handle) {
  return catch_errors([&] {
    keel_guard*& result = required(handle, "the result");
    const auto& shared = required(model, "the model").model;
    const keel_guard_options options = read_guard_options(given);
    const keel_runner_options runner = read_runner_options(options.runner);
    require_argument(runner.share_state_with == nullptr && runner.extra_output_count == 0,
                     "a guard cannot share state or have extra outputs");
    const keel_accelerator accelerator = read_options(options.accelerator);
    if (options.accelerator != nullptr) {
      require_argument(accelerator.compile != nullptr && accelerator.run != nullptr,
                       "an accelerator needs compile and run");
      require_argument(accelerator.reset != nullptr || !is_stateful(*shared),
                       "the model has state, so the accelerator needs reset");
    }
    result = new keel_guard{{shared, shared_by(runner), options, runner,
                             options.accelerator != nullptr ? &accelerator : nullptr}};
  });
}

void keel_guard_release(keel_guard* handle) {
  if (handle != nullptr && !handle->is_inherited()) release_after_call(handle);
}

keel_status keel_guard_run(keel_guard* handle, const keel_tensor* inputs, size_t count,
                           const keel_run_options* options) {
  return call_exclusively(handle, "the guard", [&] {
    if (count != 0) required(inputs, "the list of inputs");
    unwrap(handle).run({inputs, count}, read_options(options));
  });
}

size_t keel_guard_output_count(const keel_guard* handle) {
  return handle != nullptr ? handle->guard.output_count() : 0;
}

keel_status keel_guard_output(const keel_guard* handle, size_t index, keel_tensor* tensor) {
  return catch_errors([&] { required(tensor, "the result") = unwrap(handle).output(index); });
}

keel_status keel_guard_reset(keel_guard* handle) {
  return call_exclusively(handle, "the guard", [&] { unwrap(handle).reset(); });
}

keel_status keel_guard_describe(keel_guard* handle, double wait_seconds, keel_guard_info* info) {
  return catch_errors([&] {
    require_argument(wait_seconds >= 0, "wait_seconds must be 0 or more");
    require_room(info);  // First, since the texts of the earlier report go.
    write_info(info, unwrap(handle).info(wait_seconds));
  });
}
