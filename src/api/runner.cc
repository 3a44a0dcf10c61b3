#include "src/api/boundary.h"
#include "src/api/handles.h"
#include "src/runtime/precision/precision_tuner.h"
#include "src/runtime/tuner.h"

using namespace keel::core;

namespace {

constexpr Ports::Side kInput = Ports::Side::kInput;
constexpr Ports::Side kOutput = Ports::Side::kOutput;

template <typename Handle>
auto& unwrap(Handle* runner) {
  return required(runner, "the runner").runner;
}

template <typename Handle, typename Body>
keel_status use_runner(Handle* runner, Body body) {
  return call_exclusively(runner, "the runner", [&] { body(runner->runner); });
}

keel_status find(const keel_runner* runner, Ports::Side side, const char* name, size_t* index) {
  return catch_errors([&] {
    required(index, "the result") = unwrap(runner).ports().find(side, &required(name, "the name"));
  });
}

}  // namespace

keel_status keel_runner_create(keel_model* model, const keel_runner_options* given,
                               keel_runner** runner) {
  return catch_errors([&] {
    keel_runner*& result = required(runner, "the result");
    const keel_runner_options options = read_runner_options(given);
    result = new keel_runner{{required(model, "the model").model, shared_by(options), options}};
  });
}

void keel_runner_release(keel_runner* runner) { release_after_call(runner); }

int32_t keel_runner_threads(const keel_runner* runner) {
  return runner != nullptr ? static_cast<int32_t>(runner->runner.threads()) : 0;
}

keel_precision keel_runner_precision(const keel_runner* runner) {
  return runner != nullptr ? runner->runner.optimizations().precision() : KEEL_PRECISION_FULL;
}

size_t keel_runner_input_count(const keel_runner* runner) {
  return runner != nullptr ? runner->runner.ports().count(kInput) : 0;
}

size_t keel_runner_output_count(const keel_runner* runner) {
  return runner != nullptr ? runner->runner.ports().count(kOutput) : 0;
}

keel_status keel_runner_input_info(const keel_runner* runner, size_t index,
                                   keel_tensor_info* info) {
  return catch_errors([&] { write_info(info, unwrap(runner).ports().info(kInput, index)); });
}

keel_status keel_runner_output_info(const keel_runner* runner, size_t index,
                                    keel_tensor_info* info) {
  return catch_errors([&] { write_info(info, unwrap(runner).ports().info(kOutput, index)); });
}

keel_status keel_runner_find_input(const keel_runner* runner, const char* name, size_t* index) {
  return find(runner, kInput, name, index);
}

keel_status keel_runner_find_output(const keel_runner* runner, const char* name, size_t* index) {
  return find(runner, kOutput, name, index);
}

keel_status keel_runner_resize_input(keel_runner* runner, size_t index, const int64_t* shape,
                                     size_t rank) {
  return use_runner(runner, [&](Runner& it) {
    if (rank != 0) required(shape, "the shape");
    it.resize_input(index, Shape(shape, shape + rank));
  });
}

keel_status keel_runner_set_input(keel_runner* runner, size_t index, const keel_tensor* tensor) {
  return use_runner(runner,
                    [&](Runner& it) { it.set_input(index, required(tensor, "the tensor")); });
}

keel_status keel_runner_input_buffer(keel_runner* runner, size_t index, void** data,
                                     size_t* bytes) {
  return use_runner(runner, [&](Runner& it) {
    required(data, "the result");
    required(bytes, "the size");
    const std::span<std::byte> buffer = it.input_buffer(index);
    *data = buffer.data();
    *bytes = buffer.size();
  });
}

keel_status keel_runner_input(const keel_runner* runner, size_t index, keel_tensor* tensor) {
  return catch_errors(
      [&] { required(tensor, "the result") = unwrap(runner).ports().input(index); });
}

keel_status keel_runner_output(const keel_runner* runner, size_t index, keel_tensor* tensor) {
  return catch_errors([&] { required(tensor, "the result") = unwrap(runner).output(index); });
}

keel_status keel_runner_bind(keel_runner* runner, const keel_binding* bindings, size_t count) {
  return use_runner(runner, [&](Runner& it) {
    if (count != 0) required(bindings, "the list of bindings");
    it.bind({bindings, count});
  });
}

keel_status keel_runner_prepare(keel_runner* runner) {
  return use_runner(runner, [](Runner& it) { it.prepare(); });
}

keel_status keel_runner_run(keel_runner* runner, const keel_run_options* options) {
  return use_runner(runner, [&](Runner& it) { it.run(read_options(options)); });
}

void keel_runner_cancel(keel_runner* runner) {
  if (runner != nullptr) runner->runner.cancel();
}

keel_status keel_runner_reset(keel_runner* runner) {
  return use_runner(runner, [](Runner& it) { it.reset(); });
}

keel_status keel_runner_tune(const keel_runner* runner, const keel_tuning_options* options) {
  return use_runner(runner, [&](const Runner& it) { tune(it, read_options(options)); });
}

keel_status keel_runner_tune_precision(const keel_runner* runner,
                                       const keel_precision_tuning_options* options,
                                       keel_precision_tuning_result* result) {
  return use_runner(runner, [&](const Runner& it) {
    require_room(result);
    const keel_precision_tuning_options given = read_options(options);
    if (given.sample_count != 0) required(given.samples, "the list of samples");
    write_info(result, tune_precision(it, given));
  });
}

keel_status keel_runner_padding(keel_runner* runner, keel_padding_info* info) {
  return use_runner(runner, [&](Runner& it) {
    require_room(info);
    write_info(info, it.padding());
  });
}

keel_status keel_runner_memory(const keel_runner* runner, keel_memory_usage* usage) {
  return catch_errors([&] { write_info(usage, unwrap(runner).memory()); });
}

keel_status keel_runner_profile(const keel_runner* runner, keel_profile** profile) {
  return catch_errors([&] {
    keel_profile*& result = required(profile, "the result");
    result = new keel_profile{unwrap(runner).profile()};
  });
}

keel_status keel_runner_plan(keel_runner* runner, keel_profile** profile) {
  return use_runner(runner, [&](Runner& it) {
    keel_profile*& result = required(profile, "the result");
    it.plan([&](Profile planned) { result = new keel_profile{std::move(planned)}; });
  });
}

void keel_profile_release(keel_profile* profile) { delete profile; }

keel_status keel_profile_describe(const keel_profile* profile, keel_profile_info* info) {
  return catch_errors([&] { write_info(info, required(profile, "the profile").profile.info()); });
}

keel_status keel_profile_step(const keel_profile* profile, size_t index, keel_step_info* info) {
  return catch_errors(
      [&] { write_info(info, required(profile, "the profile").profile.step(index)); });
}
