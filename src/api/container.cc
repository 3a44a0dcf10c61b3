#include "keel/container.h"

#include "base/trace.h"
#include "src/api/boundary.h"
#include "src/api/handles.h"
#include "src/api/opening.h"
#include "subgraph_builder/container/container.h"

using namespace keel::core;

const char* keel_section_kind_name(keel_section_kind kind) {
  static constexpr const char* kNames[] = {"other",         "model",          "weights",
                                           "sentencepiece", "tokenizer-json", "language-info",
                                           "compressed"};
  return static_cast<size_t>(kind) < std::size(kNames) ? kNames[kind] : nullptr;
}

keel_status keel_model_container(const keel_model* handle, keel_container_info* info) {
  return catch_errors([&] {
    const Model& model = unwrap(handle);
    const std::span<const Section> sections = model.container()->sections();
    write_info(info, {.format = model.container()->format(),
                      .content = as_string(model.container()->bytes()),
                      .section_count = sections.size(),
                      .model_section = model.section() != nullptr
                                           ? static_cast<size_t>(model.section() - sections.data())
                                           : 0});
  });
}

keel_status keel_model_section(const keel_model* model, size_t index, keel_section_info* info) {
  return catch_errors([&] {
    const std::span<const Section> sections = unwrap(model).container()->sections();
    require_argument(index < sections.size(), "there is no section ", index, "; the file has ",
                     sections.size());
    const Section& section = sections[index];
    write_info(
        info,
        {.name = section.name.c_str(), .kind = section.kind, .content = as_string(section.bytes)});
  });
}

keel_status keel_model_reopen(const keel_model* handle, const keel_model_options* given,
                              keel_model** result) {
  return catch_errors([&] {
    const TraceZone zone("load", "open");
    required(result, "the result");
    const Model& model = unwrap(handle);
    const keel_model_options options = read_model_options(given);
    const Section* section = options.section != nullptr
                                 ? model.container()->choose_model(options.section)
                                 : model.section();
    *result = new keel_model{open_model(model.container(), section, options)};
  });
}

keel_status keel_model_language(const keel_model* model, keel_language_info* info) {
  return catch_errors([&] { write_info(info, unwrap(model).container()->language().get()); });
}
