// Runners, workspaces and thread pools. Every call that may wait for another thread's run releases
// the GIL, which that run may need for a callback.
#include <deque>
#include <memory>
#include <string>

#include "keel/contents.h"
#include "keel/recording.hpp"
#include "src/bindings/python/bridge.h"
#include "src/bindings/python/cancellation_poll.h"
#include "src/bindings/python/exclusive.h"

namespace keel::python {
namespace {

using namespace nb::literals;

// The package's lock makes threads take turns. This refuses a callback that re-enters its own run.
using NativeRunner = Exclusive<Runner>;

NativeRunner create(const Model& model, nb::handle signature, int32_t threads, int kernels,
                    const Workspace* workspace, NativeRunner* share_state_with,
                    const nb::list& extra_outputs, const nb::bytes& disabled, size_t memory_limit,
                    int precision, const nb::list& override_pairs, const ThreadPool* thread_pool,
                    nb::handle skip_padding) {
  std::vector<keel_override> overrides;
  for (const nb::handle pair : override_pairs) {
    overrides.push_back(
        {nb::cast<nb::bytes>(pair[0]).c_str(), nb::cast<nb::bytes>(pair[1]).c_str()});
  }
  std::vector<keel_id> extra;
  for (const nb::handle id : extra_outputs) extra.push_back(to_id(id));
  const RunnerOptions options{
      .signature = signature.is_none() ? nullptr : nb::cast<nb::bytes>(signature).c_str(),
      .threads = threads,
      .kernels = static_cast<keel_kernels>(kernels),
      .workspace = workspace != nullptr ? workspace->get() : nullptr,
      .share_state_with =
          share_state_with != nullptr ? share_state_with->at_any_time().get() : nullptr,
      .extra_outputs = extra.data(),
      .extra_output_count = extra.size(),
      .disabled_optimizations = disabled.c_str(),
      .memory_limit = memory_limit,
      .precision = static_cast<keel_precision>(precision),
      .overrides = overrides.data(),
      .override_count = overrides.size(),
      .thread_pool = thread_pool != nullptr ? thread_pool->get() : nullptr,
      .skip_padding = skip_padding.is_none() ? nullptr : nb::cast<nb::bytes>(skip_padding).c_str()};
  const WithoutGil unlocked;
  return {Runner(model, options),
          "a runner cannot be used during its own run, or in a child forked during one"};
}

void run(NativeRunner& self, bool profile, double timeout, nb::handle should_cancel) {
  CancellationPoll poll(should_cancel);
  self.without_gil([&](Runner& runner) {
    runner.run({.profile = profile,
                .timeout_seconds = timeout,
                .should_cancel = CancellationPoll::ask,
                .user_data = &poll});
  });
}

// A run with no options, under the package's lock. Passing options would take as long as a tiny
// model does, and so would Python's `with`.
class PlainRun {
 public:
  void operator()(NativeRunner& self, nb::handle lock) const {
    call(lock, acquire_);
    try {
      run(self, false, 0, nb::none());
    } catch (const std::exception&) {
      call(lock, release_);
      throw;
    }
    call(lock, release_);
  }

 private:
  static void call(nb::handle object, nb::handle method) {
    // Waiting for the lock gives up the GIL.
    PyObject* result = sleep_if_ended(
        [&] { return PyObject_CallMethodObjArgs(object.ptr(), method.ptr(), nullptr); });
    if (!nb::steal(result).is_valid()) throw nb::python_error();
  }

  // They live as long as the process.
  nb::handle acquire_ = PyUnicode_InternFromString("acquire");
  nb::handle release_ = PyUnicode_InternFromString("release");
};

nb::list tune(NativeRunner& self, double seconds_per_candidate, double timeout, bool restart,
              nb::handle should_cancel) {
  struct ReportedTrial {
    std::string shape;
    std::string parameters;
    keel_tuning_trial outcome;
  };
  struct Listener {
    CancellationPoll poll;
    std::vector<ReportedTrial> trials;
  } listener{CancellationPoll(should_cancel)};
  self.without_gil([&](Runner& runner) {
    runner.tune(
        {.seconds_per_candidate = seconds_per_candidate,
         .timeout_seconds = timeout,
         .restart = restart,
         .report =
             [](void* data, const keel_tuning_trial* trial) {
               static_cast<Listener*>(data)->trials.push_back(
                   {trial->shape_key, trial->parameters, *trial});
             },
         .should_cancel =
             [](void* data) { return CancellationPoll::ask(&static_cast<Listener*>(data)->poll); },
         .user_data = &listener});
  });
  nb::list trials;
  for (const auto& [shape, parameters, outcome] : listener.trials) {
    trials.append(nb::make_tuple(to_text(shape.c_str()), to_text(parameters.c_str()),
                                 outcome.speedup, outcome.is_best, outcome.is_recalled));
  }
  return trials;
}

// `tensors` has the inputs of one sample after those of another.
nb::dict tune_precision(NativeRunner& self, const nb::list& tensors, size_t sample_count,
                        double max_error, double timeout, nb::handle should_cancel) {
  std::deque<TensorArgument> arguments;
  std::vector<keel_tensor> samples;
  for (const nb::handle tensor : tensors)
    samples.push_back(arguments.emplace_back(nb::cast<nb::tuple>(tensor)).get());
  struct Listener {
    CancellationPoll poll;
    std::vector<keel_layer_precision> layers;
  } listener{CancellationPoll(should_cancel)};
  const keel_precision_tuning_result result = self.without_gil([&](Runner& runner) {
    return runner.tune_precision(
        {.max_error = max_error,
         .samples = samples.data(),
         .sample_count = sample_count,
         .timeout_seconds = timeout,
         .report =
             [](void* data, const keel_layer_precision* layer) {
               static_cast<Listener*>(data)->layers.push_back(*layer);
             },
         .should_cancel =
             [](void* data) { return CancellationPoll::ask(&static_cast<Listener*>(data)->poll); },
         .user_data = &listener});
  });
  nb::dict fields;
  fields["layers"] = to_tuple(
      listener.layers.data(), listener.layers.size(), [](const keel_layer_precision& layer) {
        return nb::make_tuple(to_python(layer.id), static_cast<int>(layer.precision));
      });
  fields["check_sample_count"] = result.check_sample_count;
  fields["error"] = result.error;
  fields["check_error"] = result.check_error;
  fields["speedup"] = result.speedup;
  return fields;
}

nb::dict padding(NativeRunner& self) {
  const keel_padding_info info = self.without_gil([](Runner& runner) { return runner.padding(); });
  nb::dict fields;
  fields["state"] = static_cast<int>(info.state);
  fields["reason"] = to_text(info.reason);
  fields["obstacle"] = to_python(info.obstacle);
  fields["mask_input"] = info.mask_input;
  fields["positions"] = info.positions;
  fields["computed_positions"] = info.computed_positions;
  return fields;
}

void set_input(NativeRunner& self, size_t index, const nb::tuple& tensor) {
  const TensorArgument argument(tensor);
  self.without_gil([&](Runner& runner) { runner.set_input(index, TensorView(argument.get())); });
}

void resize_input(NativeRunner& self, size_t index, nb::handle sizes) {
  const std::vector<int64_t> shape = to_shape(sizes);
  self.without_gil([&](Runner& runner) { runner.resize_input(index, shape); });
}

nb::tuple variable(NativeRunner& self, nb::handle pair) {
  const keel_id id = to_id(pair);
  keel_tensor tensor{};
  self.without_gil([&](Runner& runner) { check(keel_runner_variable(runner.get(), id, &tensor)); });
  return to_python(tensor);
}

void set_variable(NativeRunner& self, nb::handle pair, const nb::tuple& tensor) {
  const keel_id id = to_id(pair);
  const TensorArgument argument(tensor);
  self.without_gil(
      [&](Runner& runner) { check(keel_runner_set_variable(runner.get(), id, &argument.get())); });
}

// Each item is (is_output, index, array or None, bytes to spare). The caller keeps the arrays.
void bind_buffers(NativeRunner& self, const nb::list& items) {
  std::vector<keel_binding> bindings;
  for (const nb::handle item : items) {
    keel_binding binding{nb::cast<bool>(item[0]), nb::cast<size_t>(item[1])};
    if (const nb::object array = item[2]; !array.is_none()) {
      const BufferView memory(array, binding.is_output);
      binding.data = memory.data();
      binding.capacity = memory.size() + nb::cast<size_t>(item[3]);
    }
    bindings.push_back(binding);
  }
  self.without_gil([&](Runner& runner) { runner.bind(bindings); });
}

nb::tuple describe_ports(NativeRunner& self) {
  const Runner& runner = self.idle();
  nb::list inputs;
  nb::list outputs;
  for (size_t i = 0; i < runner.input_count(); ++i) inputs.append(to_python(runner.input_info(i)));
  for (size_t i = 0; i < runner.output_count(); ++i)
    outputs.append(to_python(runner.output_info(i)));
  return nb::make_tuple(inputs, outputs);
}

nb::dict memory(NativeRunner& self) {
  const keel_memory_usage usage = self.without_gil([](Runner& runner) { return runner.memory(); });
  nb::dict fields;
  fields["weight_bytes"] = usage.weight_bytes;
  fields["workspace_bytes"] = usage.workspace_bytes;
  fields["code_bytes"] = usage.code_bytes;
  fields["plan_bytes"] = usage.plan_bytes;
  fields["tensor_bytes"] = usage.tensor_bytes;
  fields["mapped_weight_bytes"] = usage.mapped_weight_bytes;
  fields["copied_binding_bytes"] = usage.copied_binding_bytes;
  return fields;
}

void bind_recording(nb::module_& module) {
  const auto create = [](Recording* self, const Model& model, const nb::bytes& model_name,
                         const nb::bytes& device_name, const nb::bytes& settings) {
    new (self) Recording(model, {.model_name = model_name.c_str(),
                                 .device_name = device_name.c_str(),
                                 .settings = settings.c_str()});
  };
  nb::class_<Recording>(module, "Recording")
      .def("__init__", create, nb::keep_alive<1, 2>())
      .def("run_count", &Recording::run_count)
      .def("save", [](const Recording& self, const nb::bytes& path) { self.save(path.c_str()); })
      .def("json", [](Recording& self) {
        const std::string json = self.json();
        return nb::bytes(json.data(), json.size());
      });
}

}  // namespace

void bind_runner(nb::module_& module) {
  using Self = NativeRunner;
  bind_recording(module);

  nb::class_<Workspace>(module, "Workspace")
      .def(nb::init<>())
      .def("bytes", &Workspace::bytes)
      .def("trim", &Workspace::trim, nb::call_guard<WithoutGil>());

  nb::class_<ThreadPool>(module, "ThreadPool")
      .def(nb::init<int32_t>())
      .def("threads", &ThreadPool::threads);

  nb::class_<Self>(module, "Runner")
      .def_static("create", create, "model"_a, "signature"_a.none(), "threads"_a, "kernels"_a,
                  "workspace"_a.none(), "share_state_with"_a.none(), "extra_outputs"_a,
                  "disabled_optimizations"_a, "memory_limit"_a, "precision"_a, "overrides"_a,
                  "thread_pool"_a.none(), "skip_padding"_a.none(), nb::keep_alive<0, 1>())
      .def("threads", [](Self& self) { return self.idle().threads(); })
      .def("precision", [](Self& self) { return static_cast<int>(self.idle().precision()); })
      .def("ports", describe_ports)
      .def("find_input",
           [](Self& self, const nb::bytes& name) { return self.idle().find_input(name.c_str()); })
      .def("find_output",
           [](Self& self, const nb::bytes& name) { return self.idle().find_output(name.c_str()); })
      .def("input", [](Self& self, size_t i) { return to_python(self.idle().input(i).get()); })
      .def("output", [](Self& self, size_t i) { return to_python(self.idle().output(i).get()); })
      .def("resize_input", resize_input)
      .def("set_input", set_input)
      .def("variable", variable)
      .def("set_variable", set_variable)
      .def("bind", bind_buffers)
      .def("prepare", [](Self& self) { self.without_gil([](Runner& it) { it.prepare(); }); })
      .def("run", run, "profile"_a, "timeout"_a, "should_cancel"_a.none())
      .def("run_plainly", PlainRun())
      .def("tune", tune, "seconds_per_candidate"_a, "timeout"_a, "restart"_a,
           "should_cancel"_a.none())
      .def("tune_precision", tune_precision, "tensors"_a, "sample_count"_a, "max_error"_a,
           "timeout"_a, "should_cancel"_a.none())
      .def("padding", padding)
      .def("cancel", [](const Self& self) { self.at_any_time().cancel(); })
      .def("reset", [](Self& self) { self.without_gil([](Runner& it) { it.reset(); }); })
      .def("memory", memory)
      .def("add_to",
           [](Self& self, Recording& recording) {
             self.without_gil([&](Runner& it) { recording.add(it); });
           })
      .def("profile", [](Self& self) { return to_python(self.idle().profile()); })
      .def("plan", [](Self& self) {
        return to_python(self.without_gil([](Runner& it) { return it.plan(); }));
      });
}

}  // namespace keel::python
