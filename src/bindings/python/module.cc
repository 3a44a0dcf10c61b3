// The module itself, with profiles and all that belongs to the whole process.
#include <atomic>
#include <memory>
#include <string>

#include "src/bindings/python/bridge.h"

namespace keel::python {
namespace {

nb::tuple ids(const keel_id* items, size_t count) {
  return to_tuple(items, count, [](keel_id id) { return to_python(id); });
}

nb::tuple tensors(const keel_tensor* items, size_t count) {
  return to_tuple(items, count, [](const keel_tensor& tensor) {
    return nb::make_tuple(keel_type_name(tensor.type), to_tuple(tensor.shape, tensor.rank));
  });
}

nb::dict describe_step(const keel_step_info& step) {
  nb::dict fields;
  fields["kernel"] = to_text(step.kernel);
  fields["backend"] = to_text(step.backend);
  fields["reason"] = to_text(step.reason);
  fields["shape_key"] = to_text(step.shape_key);
  fields["parameters"] = to_text(step.parameters);
  fields["partition"] = step.partition < 0 ? nb::none() : nb::cast(step.partition);
  fields["executions"] = step.executions;
  fields["start_nanoseconds"] = step.start_nanoseconds;
  fields["nanoseconds"] = step.nanoseconds;
  fields["flops"] = step.flops;
  fields["bytes"] = step.bytes;
  fields["operators"] = ids(step.operators, step.operator_count);
  fields["inputs"] = tensors(step.inputs, step.input_count);
  fields["outputs"] = tensors(step.outputs, step.output_count);
  return fields;
}

nb::dict describe_allocation(const keel_allocation& allocation) {
  nb::dict fields;
  fields["tensor"] = to_python(allocation.tensor);
  fields["offset"] = allocation.offset;
  fields["bytes"] = allocation.bytes;
  fields["first_step"] = allocation.first_step;
  fields["last_step"] = allocation.last_step;
  return fields;
}

nb::dict describe_code_cache() {
  const keel_code_cache_info info = code_cache_info();
  nb::dict fields;
  fields["instruction_set"] =
      info.instruction_set != nullptr ? nb::object(to_text(info.instruction_set)) : nb::none();
  fields["limit_bytes"] = info.limit_bytes;
  fields["bytes"] = info.bytes;
  fields["kernel_count"] = info.kernel_count;
  fields["hits"] = info.hits;
  fields["misses"] = info.misses;
  fields["evictions"] = info.evictions;
  fields["generation_nanoseconds"] = info.generation_nanoseconds;
  return fields;
}

// Events are collected without the GIL, which would distort the times and which workers never hold.
// They are in a list that needs no lock and no destructor, so a fork or an exit may come at any
// time.
struct TraceEvent {
  using Tensors = std::vector<std::pair<keel_type, std::vector<int64_t>>>;

  keel_trace_kind kind;
  std::string category;
  std::string name;
  uint64_t nanoseconds;
  uint64_t bytes;
  uint64_t thread;
  std::vector<keel_id> operators;
  Tensors inputs;
  Tensors outputs;
  TraceEvent* earlier = nullptr;
};

TraceEvent::Tensors copy_types(const keel_tensor* tensors, size_t count) {
  TraceEvent::Tensors copies;
  for (const keel_tensor& tensor : std::span(tensors, count)) {
    copies.emplace_back(tensor.type, std::vector(tensor.shape, tensor.shape + tensor.rank));
  }
  return copies;
}

nb::tuple describe_types(const TraceEvent::Tensors& copies) {
  return to_tuple(copies.data(), copies.size(), [](const auto& copy) {
    return nb::make_tuple(keel_type_name(copy.first),
                          to_tuple(copy.second.data(), copy.second.size()));
  });
}

std::atomic<TraceEvent*> latest_event = nullptr;

void record_event(void* /*user_data*/, const keel_trace_event* event) {
  auto* copy = new TraceEvent{event->kind,        event->category, event->name,
                              event->nanoseconds, event->bytes,    PyThread_get_thread_ident()};
  for (const keel_trace_operator& op : std::span(event->operators, event->operator_count)) {
    copy->operators.push_back(op.id);
  }
  copy->inputs = copy_types(event->inputs, event->input_count);
  copy->outputs = copy_types(event->outputs, event->output_count);
  while (!latest_event.compare_exchange_weak(copy->earlier, copy)) {
  }
}

nb::list stop_trace() {
  keel_set_trace_callback(nullptr, nullptr);
  nb::list all;
  for (std::unique_ptr<TraceEvent> event(latest_event.exchange(nullptr)); event != nullptr;
       event.reset(event->earlier)) {
    all.append(nb::make_tuple(static_cast<int>(event->kind), to_text(event->category.c_str()),
                              to_text(event->name.c_str()), event->nanoseconds, event->bytes,
                              event->thread, ids(event->operators.data(), event->operators.size()),
                              describe_types(event->inputs), describe_types(event->outputs)));
  }
  all.reverse();
  return all;
}

// Calls `name_of` with 0, 1, 2 and so on, until it returns null.
nb::tuple names(const char* (*name_of)(size_t)) {
  nb::list all;
  for (size_t i = 0; name_of(i) != nullptr; ++i) all.append(name_of(i));
  return nb::tuple(all);
}

}  // namespace

nb::dict to_python(const Profile& profile) {
  const keel_profile_info info = profile.info();
  nb::dict fields;
  fields["nanoseconds"] = info.nanoseconds;
  fields["steps"] = to_tuple(profile.steps().data(), info.step_count, describe_step);
  fields["fates"] = to_tuple(info.operators, info.operator_count, [](keel_operator_fate entry) {
    return nb::make_tuple(to_python(entry.id), static_cast<int>(entry.fate));
  });
  fields["allocations"] = to_tuple(info.allocations, info.allocation_count, describe_allocation);
  fields["is_complete"] = info.is_complete;
  return fields;
}

NB_MODULE(_native, module) {
  // Daemon threads and module globals may well hold a runner when the interpreter exits.
  nb::set_leak_warnings(false);
  register_errors();
  bind_model(module);
  bind_runner(module);
  bind_guard(module);
  bind_generator(module);

  module.attr("VERSION") = keel_version();
  module.attr("BUFFER_PADDING") = KEEL_BUFFER_PADDING;
  module.attr("OPTIMIZATIONS") = names(keel_optimization_name);
  module.attr("TYPE_NAMES") =
      names([](size_t code) { return keel_type_name(static_cast<keel_type>(code)); });
  module.def("limit_instruction_set", [](const char* name) { limit_instruction_set(name); });
  module.def("code_cache_info", describe_code_cache);
  module.def("set_code_cache_limit", set_code_cache_limit);

  module.def("start_trace", [] { keel_set_trace_callback(record_event, nullptr); });
  module.def("stop_trace", stop_trace);
}

}  // namespace keel::python
