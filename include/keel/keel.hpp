// Header-only C++20 over Keel's C ABI. keel.h documents each call, its lifetimes and its thread
// safety. Failures are thrown as keel::Error.
#pragma once

#if __cplusplus <= 201703L && !(defined(_MSVC_LANG) && _MSVC_LANG > 201703L)
#error "keel/keel.hpp needs C++20 (-std=c++20). Older C++ can use keel/keel.h."
#else
#define KEEL_HAS_CPP_API 1

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "keel/error.hpp"
#include "keel/keel.h"
#include "keel/tensor.hpp"

namespace keel {

inline void check(keel_status status) {
  if (status != KEEL_OK) throw Error(status, keel_last_error());
}

namespace detail {

template <typename Struct>
Struct sized(Struct value = {}) {
  value.struct_size = sizeof(Struct);
  return value;
}

// Calls a C function whose last argument receives a growable struct.
template <typename Struct, typename Function, typename... Arguments>
Struct query(Function function, Arguments... arguments) {
  auto result = sized<Struct>();
  check(function(arguments..., &result));
  return result;
}

// Calls a C function whose last argument receives a plain value or a handle.
template <typename Result, typename Function, typename... Arguments>
Result receive(Function function, Arguments... arguments) {
  Result result{};
  check(function(arguments..., &result));
  return result;
}

}  // namespace detail

// The option structs are the C ones, and need no `struct_size` here: Runner(model, {.threads = 2}).
using ModelOptions = keel_model_options;
using RunnerOptions = keel_runner_options;
using RunOptions = keel_run_options;
using TuningOptions = keel_tuning_options;
using PrecisionTuningOptions = keel_precision_tuning_options;

struct Metadata {
  std::string_view name;
  std::string_view content;
};

// Copies share the model.
class Model {
 public:
  explicit Model(const std::string& path, const ModelOptions& options = {})
      : Model(keel_model_open, options, path.c_str()) {}

  static Model from_descriptor(int descriptor, uint64_t offset, uint64_t length,
                               const ModelOptions& options = {}) {
    return {keel_model_open_descriptor, options, descriptor, offset, length};
  }
  // Borrows the bytes.
  static Model from_buffer(std::span<const std::byte> bytes, const ModelOptions& options = {}) {
    return {keel_model_open_buffer, options, bytes.data(), bytes.size()};
  }

  keel_model_info info() const {
    return detail::query<keel_model_info>(keel_model_describe, get());
  }
  keel_subgraph_info subgraph(size_t index) const {
    return detail::query<keel_subgraph_info>(keel_model_subgraph, get(), index);
  }
  keel_signature_info signature(size_t index) const {
    return detail::query<keel_signature_info>(keel_model_signature, get(), index);
  }
  keel_tensor_info tensor(keel_id id) const {
    return detail::query<keel_tensor_info>(keel_model_tensor, get(), id);
  }
  keel_operator_info op(keel_id id) const {
    return detail::query<keel_operator_info>(keel_model_operator, get(), id);
  }
  Metadata metadata(size_t index) const {
    const char* name = nullptr;
    const auto content = detail::receive<keel_string>(keel_model_metadata, get(), index, &name);
    return {name, {content.data, content.size}};
  }
  keel_id find_tensor(const std::string& name, int32_t subgraph = 0) const {
    return detail::receive<keel_id>(keel_model_find_tensor, get(), name.c_str(), subgraph);
  }

  keel_model* get() const { return handle_.get(); }

 private:
  // The constraint keeps it from taking Model("path", options).
  template <typename Open, typename... Source>
    requires(sizeof...(Source) > 0)
  Model(Open open, const ModelOptions& options, Source... source) {
    const auto sized = detail::sized(options);
    handle_.reset(detail::receive<keel_model*>(open, source..., &sized), keel_model_release);
  }

  std::shared_ptr<keel_model> handle_;
};

// Copies share the workspace.
class Workspace {
 public:
  Workspace()
      : handle_(detail::receive<keel_workspace*>(keel_workspace_create), keel_workspace_release) {}

  size_t bytes() const { return keel_workspace_bytes(get()); }
  void trim() const { keel_workspace_trim(get()); }

  keel_workspace* get() const { return handle_.get(); }

 private:
  std::shared_ptr<keel_workspace> handle_;
};

// Copies share the pool.
class ThreadPool {
 public:
  explicit ThreadPool(int32_t threads = 0)
      : handle_(detail::receive<keel_thread_pool*>(keel_thread_pool_create, threads),
                keel_thread_pool_release) {}

  int32_t threads() const { return keel_thread_pool_threads(get()); }

  keel_thread_pool* get() const { return handle_.get(); }

 private:
  std::shared_ptr<keel_thread_pool> handle_;
};

// Copies share the snapshot.
class Profile {
 public:
  explicit Profile(keel_profile* owned) : handle_(owned, keel_profile_release) {}

  keel_profile_info info() const {
    return detail::query<keel_profile_info>(keel_profile_describe, get());
  }
  keel_step_info step(size_t index) const {
    return detail::query<keel_step_info>(keel_profile_step, get(), index);
  }
  std::vector<keel_step_info> steps() const {
    std::vector<keel_step_info> all(info().step_count);
    for (size_t i = 0; i < all.size(); ++i) all[i] = step(i);
    return all;
  }
  std::span<const keel_operator_fate> operators() const {
    const auto described = info();
    return {described.operators, described.operator_count};
  }

  keel_profile* get() const { return handle_.get(); }

 private:
  std::shared_ptr<keel_profile> handle_;
};

class Runner {
 public:
  explicit Runner(const Model& model, const RunnerOptions& options = {}) {
    const auto sized = detail::sized(options);
    handle_.reset(detail::receive<keel_runner*>(keel_runner_create, model.get(), &sized));
  }

  int32_t threads() const { return keel_runner_threads(get()); }
  keel_precision precision() const { return keel_runner_precision(get()); }
  size_t input_count() const { return keel_runner_input_count(get()); }
  size_t output_count() const { return keel_runner_output_count(get()); }
  keel_tensor_info input_info(size_t index) const {
    return detail::query<keel_tensor_info>(keel_runner_input_info, get(), index);
  }
  keel_tensor_info output_info(size_t index) const {
    return detail::query<keel_tensor_info>(keel_runner_output_info, get(), index);
  }
  size_t find_input(const std::string& name) const {
    return detail::receive<size_t>(keel_runner_find_input, get(), name.c_str());
  }
  size_t find_output(const std::string& name) const {
    return detail::receive<size_t>(keel_runner_find_output, get(), name.c_str());
  }

  void resize_input(size_t index, std::span<const int64_t> shape) {
    check(keel_runner_resize_input(get(), index, shape.data(), shape.size()));
  }
  void set_input(size_t index, const TensorView& tensor) {
    check(keel_runner_set_input(get(), index, &tensor.get()));
  }
  // The input's own memory, to fill in place. T must be its element type, or std::byte.
  template <typename T>
  std::span<T> input_buffer(size_t index) {
    input(index).expect<T>();
    void* data = nullptr;
    const auto bytes = detail::receive<size_t>(keel_runner_input_buffer, get(), index, &data);
    return {static_cast<T*>(data), bytes / sizeof(T)};
  }
  void bind(std::span<const keel_binding> bindings) {
    check(keel_runner_bind(get(), bindings.data(), bindings.size()));
  }
  TensorView input(size_t index) const {
    return TensorView(detail::receive<keel_tensor>(keel_runner_input, get(), index));
  }
  TensorView output(size_t index) const {
    return TensorView(detail::receive<keel_tensor>(keel_runner_output, get(), index));
  }

  void prepare() { check(keel_runner_prepare(get())); }
  void run(const RunOptions& options = {}) {
    const auto sized = detail::sized(options);
    check(keel_runner_run(get(), &sized));
  }
  void cancel() const noexcept { keel_runner_cancel(get()); }
  void reset() { check(keel_runner_reset(get())); }
  void tune(const TuningOptions& options = {}) const {
    const auto sized = detail::sized(options);
    check(keel_runner_tune(get(), &sized));
  }
  keel_precision_tuning_result tune_precision(const PrecisionTuningOptions& options) const {
    const auto sized = detail::sized(options);
    return detail::query<keel_precision_tuning_result>(keel_runner_tune_precision, get(), &sized);
  }
  keel_padding_info padding() {
    return detail::query<keel_padding_info>(keel_runner_padding, get());
  }

  Profile plan() { return Profile(detail::receive<keel_profile*>(keel_runner_plan, get())); }
  Profile profile() const {
    return Profile(detail::receive<keel_profile*>(keel_runner_profile, get()));
  }
  keel_memory_usage memory() const {
    return detail::query<keel_memory_usage>(keel_runner_memory, get());
  }

  keel_runner* get() const { return handle_.get(); }

 private:
  struct Release {
    void operator()(keel_runner* runner) const { keel_runner_release(runner); }
  };

  std::unique_ptr<keel_runner, Release> handle_;
};

inline void limit_instruction_set(const std::string& name) {
  check(keel_limit_instruction_set(name.c_str()));
}

inline keel_code_cache_info code_cache_info() {
  return detail::query<keel_code_cache_info>(keel_code_cache_describe);
}
inline void set_code_cache_limit(size_t bytes) { keel_code_cache_set_limit(bytes); }

}  // namespace keel

#endif  // C++20
