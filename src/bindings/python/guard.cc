// Guards. Their callbacks come from Keel's own threads, and go to the methods of one Python object.
#include <algorithm>
#include <memory>
#include <string>
#include <thread>

#include "keel/fallback.hpp"
#include "src/bindings/python/bridge.h"
#include "src/bindings/python/cancellation_poll.h"

namespace keel::python {
namespace {

// Tensors of the C ABI over a list of (type, shape, data) tuples, which this keeps alive.
class TensorList {
 public:
  TensorList() = default;
  explicit TensorList(nb::object tuples) : tuples_(std::move(tuples)) {
    arguments_.reserve(nb::len(tuples_));
    for (const nb::handle tuple : tuples_) {
      views_.push_back(arguments_.emplace_back(nb::cast<nb::tuple>(tuple)).get());
    }
  }

  std::span<const keel_tensor> views() const { return views_; }
  // Tensors that are missing stay zero, which the guard reports as a wrong output.
  void copy_to(keel_tensor* target, size_t count) const {
    std::copy_n(views_.begin(), std::min(count, views_.size()), target);
  }

 private:
  nb::object tuples_;
  std::vector<TensorArgument> arguments_;
  std::vector<keel_tensor> views_;
};

nb::list borrow_all(const keel_tensor* tensors, size_t count) {
  nb::list all;
  for (const keel_tensor& tensor : std::span(tensors, count)) all.append(to_python(tensor));
  return all;
}

// The `user_data` of a guard's callbacks: a Callbacks of keel/_guard_callbacks.py, and what it has
// returned.
struct Callbacks {
  nb::object methods;
  TensorList outputs;
  std::string text;

  // Gives the method's result to `use`. If either throws, `text` says why.
  template <typename Use, typename... Arguments>
  keel_status call(const char* name, Use use, const Arguments&... arguments) {
    try {
      const nb::object method = methods.attr(name);
      const nb::tuple packed = nb::make_tuple(arguments...);
      auto result = nb::steal(
          sleep_if_ended([&] { return PyObject_CallObject(method.ptr(), packed.ptr()); }));
      if (!result.is_valid()) throw nb::python_error();
      use(std::move(result));
      return KEEL_OK;
    } catch (const nb::python_error& error) {
      text = describe(error);
      if (error.matches(PyExc_MemoryError)) return KEEL_OUT_OF_MEMORY;
      return error.matches(PyExc_TimeoutError) ? KEEL_DEADLINE_EXCEEDED : KEEL_RUN_FAILED;
    }
  }
  template <typename... Arguments>
  keel_status call_for_effect(const char* name, const Arguments&... arguments) {
    return call(name, [](nb::handle /*none*/) {}, arguments...);
  }

  std::string describe(const nb::python_error& error) const {
    const auto log = nb::steal(sleep_if_ended(
        [&] { return PyObject_CallMethod(methods.ptr(), "describe", "O", error.value().ptr()); }));
    PyErr_Clear();
    return log.is_valid() ? nb::borrow<nb::bytes>(log).c_str() : "a Python exception";
  }
};

Callbacks& callbacks_of(void* user_data) { return *static_cast<Callbacks*>(user_data); }

constexpr keel_accelerator kAccelerator{
    .compile =
        [](void* self) {
          const CallbackScope scope;
          return callbacks_of(self).call_for_effect("compile");
        },
    .run =
        [](void* self, const keel_tensor* inputs, size_t input_count, keel_tensor* outputs,
           size_t output_count) {
          const CallbackScope scope;
          Callbacks& callbacks = callbacks_of(self);
          const auto keep = [&](nb::object result) {
            callbacks.outputs = TensorList(std::move(result));
            callbacks.outputs.copy_to(outputs, output_count);
          };
          return callbacks.call("run", keep, borrow_all(inputs, input_count), output_count);
        },
    .reset =
        [](void* self) {
          const CallbackScope scope;
          return callbacks_of(self).call_for_effect("reset");
        },
    .log = [](void* self) { return callbacks_of(self).text.c_str(); },
    .release =
        [](void* self) {
          if (Py_IsInitialized() == 0) return;
          CallbackScope scope;
          scope.end();
          const std::unique_ptr<Callbacks> callbacks(&callbacks_of(self));
          callbacks->call_for_effect("release");
        }};

const char* prepare_child(void* self, const keel_tensor* sample, size_t count) {
  CallbackScope scope;
  scope.end();
  Callbacks& callbacks = callbacks_of(self);
  const keel_status status = callbacks.call_for_effect("prepare_child", borrow_all(sample, count));
  return status == KEEL_OK ? nullptr : callbacks.text.c_str();
}

const char* read_child_result(void* self, keel_child_result* result) {
  CallbackScope scope;
  scope.end();
  Callbacks& callbacks = callbacks_of(self);
  const auto keep = [&](nb::handle found) {
    callbacks.outputs = TensorList(found[0]);
    callbacks.outputs.copy_to(result->outputs, result->output_count);
    nb::try_cast(found[1], result->compile_nanoseconds);  // None if it was not measured.
    nb::try_cast(found[2], result->run_nanoseconds);
  };
  const keel_status status = callbacks.call("read_child_result", keep, result->output_count);
  return status == KEEL_OK ? nullptr : callbacks.text.c_str();
}

// The package's lock makes threads take turns.
class NativeGuard {
 public:
  NativeGuard(const Model& model, const nb::object& methods, const nb::dict& options);
  NativeGuard(const NativeGuard&) = delete;
  NativeGuard& operator=(const NativeGuard&) = delete;
  ~NativeGuard() { close(); }

  Guard& get() {
    if (!parts_) throw Error(KEEL_INVALID_ARGUMENT, "the guard has been closed");
    return *parts_->guard;
  }

  void close() {
    if (!parts_) return;
    std::unique_ptr<Parts> parts = std::move(parts_);
    if (!CallbackScope::is_active) {
      const WithoutGil unlocked;
      parts->guard.reset();
      return;
    }
    // The collector may get here inside a callback, whose thread cannot wait for itself.
    std::thread([parts = std::move(parts)]() mutable {
      parts->guard.reset();
      CallbackScope scope;
      scope.end();
      parts.reset();
    }).detach();
  }

 private:
  struct Parts {
    nb::object model;  // It may own the model's bytes.
    Callbacks for_child;
    std::unique_ptr<Guard> guard;
  };

  std::unique_ptr<Parts> parts_;
};

NativeGuard::NativeGuard(const Model& model, const nb::object& methods, const nb::dict& options)
    : parts_(new Parts{nb::find(model), {methods}}) {
  const auto text = [&](const char* name) {
    const nb::object value = options[name];
    return value.is_none() ? nullptr : nb::cast<nb::bytes>(value).c_str();
  };
  std::vector<const char*> command;
  for (const nb::handle word : options["child_command"]) {
    command.push_back(nb::cast<nb::bytes>(word).c_str());
  }
  const bool has_child = !command.empty();
  command.push_back(nullptr);

  auto for_accelerator = std::make_unique<Callbacks>(Callbacks{methods});
  keel_accelerator accelerator = kAccelerator;
  accelerator.user_data = for_accelerator.get();
  if (!nb::cast<bool>(options["can_reset"])) accelerator.reset = nullptr;

  const TensorList sample(options["sample"]);
  const RunnerOptions cpu{.signature = text("signature"),
                          .threads = nb::cast<int32_t>(options["threads"])};
  const GuardOptions guarded{
      .state_dir = text("state_dir"),
      .device = text("device"),
      .driver = text("driver"),
      .accelerator = &accelerator,
      .runner = &cpu,
      .sample_inputs = sample.views().data(),
      .sample_input_count = sample.views().size(),
      .child_command = has_child ? command.data() : nullptr,
      .read_child_result = has_child ? read_child_result : nullptr,
      .user_data = &parts_->for_child,
      .child_memory_limit = nb::cast<size_t>(options["child_memory_limit"]),
      .compile_timeout_seconds = nb::cast<double>(options["compile_timeout"]),
      .run_timeout_seconds = nb::cast<double>(options["run_timeout"]),
      .tolerance = nb::cast<double>(options["tolerance"]),
      .retries = nb::cast<uint64_t>(options["retries"]),
      .prepare_child = has_child ? prepare_child : nullptr};
  const WithoutGil unlocked;
  parts_->guard = std::make_unique<Guard>(model, guarded);
  std::ignore = for_accelerator.release();  // The callback `release` owns it now.
}

nb::list run(NativeGuard& self, nb::object tensors, double timeout) {
  Guard& guard = self.get();
  const TensorList inputs(std::move(tensors));
  CancellationPoll poll{Py_None};
  {
    const WithoutGil unlocked;
    guard.run(
        inputs.views(),
        {.timeout_seconds = timeout, .should_cancel = CancellationPoll::ask, .user_data = &poll});
  }
  nb::list outputs;
  for (size_t i = 0; i < guard.output_count(); ++i) {
    outputs.append(to_python(guard.output(i).get()));
  }
  return outputs;
}

nb::dict report(NativeGuard& self) {
  const keel_guard_info info = self.get().info();
  nb::dict fields;
  fields["verdict"] = static_cast<int>(info.verdict);
  fields["failure"] = to_text(keel_failure_name(info.failure));
  fields["status"] = static_cast<int>(info.status);
  fields["is_remembered"] = info.is_remembered;
  fields["is_accelerated"] = info.is_accelerated;
  fields["exit_status"] = info.exit_status;
  fields["signal"] = info.signal;
  fields["compile_nanoseconds"] = info.compile_nanoseconds;
  fields["accelerator_nanoseconds"] = info.accelerator_nanoseconds;
  fields["cpu_nanoseconds"] = info.cpu_nanoseconds;
  fields["peak_memory_bytes"] = info.peak_memory_bytes;
  fields["operator_count"] = info.operator_count;
  fields["detail"] = to_text(info.detail);
  fields["log"] = to_text(info.log);
  return fields;
}

}  // namespace

void bind_guard(nb::module_& module) {
  nb::class_<NativeGuard>(module, "Guard")
      .def(nb::init<const Model&, const nb::object&, const nb::dict&>())
      .def("run", run)
      .def("reset", [](NativeGuard& self) { self.get().reset(); })
      .def("report", report)
      .def("close", &NativeGuard::close);
}

}  // namespace keel::python
