#include "base/trace.h"
#include "src/api/boundary.h"
#include "src/api/handles.h"
#include "src/api/opening.h"
#include "subgraph_builder/container/container.h"

using namespace keel::core;

namespace {

// `make_source` gives what a Container is made of.
template <typename MakeSource>
keel_status open(const keel_model_options* given, keel_model** model, MakeSource make_source) {
  return catch_errors([&] {
    const TraceZone zone("load", "open");
    required(model, "the result");
    const keel_model_options options = read_model_options(given);
    const auto container = std::make_shared<const Container>(make_source());
    *model =
        new keel_model{open_model(container, container->choose_model(options.section), options)};
  });
}

template <typename T>
const T& item(std::span<const T> items, size_t index, const char* what) {
  require_argument(index < items.size(), "there is no ", what, " ", index, "; the model has ",
                   items.size());
  return items[index];
}

}  // namespace

keel_status keel_model_open(const char* path, const keel_model_options* options,
                            keel_model** model) {
  return open(options, model, [&] { return std::string(&required(path, "the path")); });
}

keel_status keel_model_open_descriptor(int descriptor, uint64_t offset, uint64_t length,
                                       const keel_model_options* options, keel_model** model) {
  return open(options, model,
              [&] { return std::make_shared<MappedFile>(descriptor, offset, length); });
}

keel_status keel_model_open_buffer(const void* data, size_t bytes,
                                   const keel_model_options* options, keel_model** model) {
  return open(options, model, [&] {
    require_argument(data != nullptr || bytes == 0, "the buffer is null");
    return std::span(static_cast<const std::byte*>(data), bytes);
  });
}

void keel_model_release(keel_model* model) { delete model; }

keel_status keel_model_describe(const keel_model* model, keel_model_info* info) {
  return catch_errors([&] {
    const ModelDescription& description = unwrap(model).description();
    write_info(info, {.content = as_string(unwrap(model).file_bytes()),
                      .description = description.comment(),
                      .subgraph_count = description.subgraph_count(),
                      .signature_count = description.signatures().size(),
                      .metadata_count = description.metadata().size()});
  });
}

keel_status keel_model_subgraph(const keel_model* model, size_t index, keel_subgraph_info* info) {
  return catch_errors([&] {
    unwrap(model).require_subgraph(static_cast<int64_t>(index));
    write_info(info, unwrap(model).description().subgraph_info(index));
  });
}

keel_status keel_model_signature(const keel_model* model, size_t index, keel_signature_info* info) {
  return catch_errors([&] {
    const Signature& signature = item(unwrap(model).description().signatures(), index, "signature");
    write_info(info, {.key = signature.key,
                      .subgraph = signature.subgraph,
                      .input_count = signature.inputs.size(),
                      .inputs = signature.inputs.data(),
                      .output_count = signature.outputs.size(),
                      .outputs = signature.outputs.data()});
  });
}

keel_status keel_model_tensor(const keel_model* model, keel_id id, keel_tensor_info* info) {
  return catch_errors([&] { write_info(info, unwrap(model).tensor_info(id)); });
}

keel_status keel_model_operator(const keel_model* model, keel_id id, keel_operator_info* info) {
  return catch_errors([&] { write_info(info, unwrap(model).operator_info(id)); });
}

keel_status keel_model_metadata(const keel_model* model, size_t index, const char** name,
                                keel_string* content) {
  return catch_errors([&] {
    const MetadataEntry& entry =
        item(unwrap(model).description().metadata(), index, "metadata entry");
    required(name, "the name");
    required(content, "the content") = as_string(entry.content);
    *name = entry.name;
  });
}

keel_status keel_model_find_tensor(const keel_model* model, const char* name, int32_t subgraph,
                                   keel_id* id) {
  return catch_errors([&] {
    required(id, "the result") = unwrap(model).find_tensor(&required(name, "the name"), subgraph);
  });
}
