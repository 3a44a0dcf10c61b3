// Models, and the custom operators that Python supplies.
#include <cstring>
#include <exception>
#include <string>

#include "keel/container.hpp"
#include "keel/contents.h"
#include "src/bindings/python/bridge.h"

namespace keel::python {
namespace {

nb::list inputs_of(const keel_custom_call* call) {
  nb::list inputs;
  for (size_t i = 0; i < keel_custom_call_input_count(call); ++i) {
    keel_tensor input{};
    const bool is_present = keel_custom_call_input(call, i, &input) == KEEL_OK;
    inputs.append(is_present ? nb::object(to_python(input)) : nb::none());
  }
  return inputs;
}

nb::list ids_of(const keel_custom_call* call, size_t count,
                keel_id (*id_of)(const keel_custom_call*, size_t)) {
  nb::list ids;
  for (size_t i = 0; i < count; ++i) ids.append(to_python(id_of(call, i)));
  return ids;
}

void store_output(keel_custom_call* call, size_t index, const keel_tensor& output) {
  void* data = nullptr;
  check(
      keel_custom_call_allocate_output(call, index, output.type, output.shape, output.rank, &data));
  if (output.bytes != 0) std::memcpy(data, output.data, output.bytes);
}

// `function` keeps what it returns alive, because Keel copies the text of strings only afterwards.
keel_status run_custom_operator(void* function, keel_custom_call* call) {
  const WithGil gil;
  try {
    const keel_string options = keel_custom_call_options(call);
    const nb::tuple arguments = nb::make_tuple(
        inputs_of(call), nb::bytes(options.data, options.size),
        ids_of(call, keel_custom_call_input_count(call), keel_custom_call_input_id),
        ids_of(call, keel_custom_call_output_count(call), keel_custom_call_output_id));
    const auto outputs = nb::steal(sleep_if_ended(
        [&] { return PyObject_CallObject(static_cast<PyObject*>(function), arguments.ptr()); }));
    if (!outputs.is_valid()) throw nb::python_error();
    size_t index = 0;
    for (const nb::handle output : outputs) {
      store_output(call, index++, TensorArgument(nb::cast<nb::tuple>(output)).get());
    }
    return KEEL_OK;
  } catch (nb::python_error& error) {
    const auto summary =
        nb::steal(sleep_if_ended([&] { return PyObject_Repr(error.value().ptr()); }));
    const char* text =
        summary.is_valid() ? PyUnicode_AsUTF8AndSize(summary.ptr(), nullptr) : nullptr;
    PyErr_Clear();
    if (gil.has_python_caller()) defer(std::move(error));
    return keel_custom_call_fail(call, text != nullptr ? text : "a Python exception");
  } catch (const std::exception& error) {
    return keel_custom_call_fail(call, error.what());
  }
}

// The functions of the custom operators are borrowed, so that the collector sees cycles through
// them.
template <typename Open>
Model open_model(const nb::dict& options, Open open) {
  std::vector<keel_custom_operator> table;
  for (const auto [name, function] : nb::cast<nb::dict>(options["operators"])) {
    table.push_back({nb::cast<nb::bytes>(name).c_str(), run_custom_operator, function.ptr()});
  }
  const nb::object folder = options["cache_dir"];
  const nb::object section = options["section"];
  const ModelOptions opened{
      .custom_operators = table.data(),
      .custom_operator_count = table.size(),
      .allow_unavailable_operators = nb::cast<bool>(options["allow_unavailable"]),
      .cache_dir = folder.is_none() ? nullptr : nb::cast<nb::bytes>(folder).c_str(),
      .cache_budget_bytes = nb::cast<uint64_t>(options["cache_budget_bytes"]),
      .section = section.is_none() ? nullptr : nb::cast<nb::bytes>(section).c_str()};
  const WithoutGil unlocked;
  return open(opened);
}

Model open_path(const nb::bytes& path, const nb::dict& options) {
  const std::string name = path.c_str();
  return open_model(options, [&](const ModelOptions& opened) { return Model(name, opened); });
}

Model open_bytes(const nb::bytes& content, const nb::dict& options) {
  const std::span bytes(static_cast<const std::byte*>(content.data()), content.size());
  return open_model(options,
                    [&](const ModelOptions& opened) { return Model::from_buffer(bytes, opened); });
}

Model open_descriptor(int descriptor, uint64_t offset, uint64_t length, const nb::dict& options) {
  return open_model(options, [&](const ModelOptions& opened) {
    return Model::from_descriptor(descriptor, offset, length, opened);
  });
}

nb::list subgraphs(const Model& model) {
  nb::list all;
  for (size_t i = 0; i < model.info().subgraph_count; ++i) {
    const keel_subgraph_info info = model.subgraph(i);
    nb::dict fields;
    fields["name"] = to_text(info.name);
    fields["tensor_count"] = info.tensor_count;
    fields["operator_count"] = info.operator_count;
    fields["inputs"] = to_tuple(info.inputs, info.input_count);
    fields["outputs"] = to_tuple(info.outputs, info.output_count);
    all.append(fields);
  }
  return all;
}

nb::dict ports(const keel_port* items, size_t count) {
  nb::dict tensors;
  for (const keel_port& port : std::span(items, count)) tensors[to_text(port.name)] = port.tensor;
  return tensors;
}

nb::list signatures(const Model& model) {
  nb::list all;
  for (size_t i = 0; i < model.info().signature_count; ++i) {
    const keel_signature_info info = model.signature(i);
    nb::dict fields;
    fields["key"] = to_text(info.key);
    fields["subgraph"] = info.subgraph;
    fields["inputs"] = ports(info.inputs, info.input_count);
    fields["outputs"] = ports(info.outputs, info.output_count);
    all.append(fields);
  }
  return all;
}

nb::dict metadata(const Model& model) {
  nb::dict all;
  for (size_t i = 0; i < model.info().metadata_count; ++i) {
    const auto [name, content] = model.metadata(i);
    all[to_text(std::string(name).c_str())] = nb::bytes(content.data(), content.size());
  }
  return all;
}

nb::dict describe_operator(const Model& model, nb::handle id) {
  const keel_operator_info info = model.op(to_id(id));
  nb::dict fields;
  fields["type"] = to_text(info.type);
  fields["version"] = info.version;
  fields["is_custom"] = info.is_custom;
  fields["is_available"] = info.is_available;
  fields["inputs"] = to_tuple(info.inputs, info.input_count);
  fields["outputs"] = to_tuple(info.outputs, info.output_count);
  return fields;
}

nb::tuple constant(const Model& model, nb::handle id) {
  keel_tensor tensor{};
  check(keel_model_constant(model.get(), to_id(id), &tensor));
  return to_python(tensor);
}

nb::bytes to_bytes(keel_string text) { return nb::bytes(text.data, text.size); }

nb::list list_sections(const Model& model) {
  nb::list all;
  for (const keel_section_info& section : sections(model)) {
    all.append(nb::make_tuple(to_text(section.name), keel_section_kind_name(section.kind),
                              section.content.size));
  }
  return all;
}

nb::dict language(const Model& model) {
  const auto token = [](const keel_special_token& special) {
    return nb::make_tuple(to_bytes(special.text), to_tuple(special.ids, special.id_count));
  };
  const auto turn = [](const keel_turn_format& format) {
    return nb::make_tuple(to_bytes(format.prefix), to_bytes(format.suffix));
  };
  const keel_language_info info = language_info(model);
  nb::dict fields;
  fields["start"] = token(info.start);
  fields["stops"] = to_tuple(info.stops, info.stop_count, token);
  fields["chat_template"] = to_bytes(info.chat_template);
  fields["system"] = turn(info.system_turn);
  fields["user"] = turn(info.user_turn);
  fields["assistant"] = turn(info.model_turn);
  return fields;
}

}  // namespace

void bind_model(nb::module_& module) {
  nb::class_<Model>(module, "Model")
      .def_static("open_path", open_path)
      .def_static("open_bytes", open_bytes, nb::keep_alive<0, 1>())
      .def_static("open_descriptor", open_descriptor)
      .def("content", [](const Model& model) { return to_bytes(model.info().content); })
      .def("whole_file", [](const Model& model) { return to_bytes(container_info(model).content); })
      .def("sections", list_sections)
      .def("section", [](const Model& model,
                         size_t index) { return to_bytes(sections(model).at(index).content); })
      .def("language", language)
      .def("description", [](const Model& model) { return to_text(model.info().description); })
      .def("subgraphs", subgraphs)
      .def("signatures", signatures)
      .def("metadata", metadata)
      .def("operator", describe_operator)
      .def("constant", constant)
      .def("tensor",
           [](const Model& model, nb::handle id) { return to_python(model.tensor(to_id(id))); })
      .def("find_tensor", [](const Model& model, const nb::bytes& name, int32_t subgraph) {
        return to_python(model.find_tensor(name.c_str(), subgraph));
      });
}

}  // namespace keel::python
