#include "src/api/opening.h"

#include "base/platform/instruction_limit.h"
#include "src/api/boundary.h"
#include "subgraph_builder/container/container.h"
#include "subgraph_builder/tflite/reader.h"

namespace keel::core {

keel_model_options read_model_options(const keel_model_options* given) {
  const keel_model_options options = read_options(given);
  for (size_t i = 0; i < options.custom_operator_count; ++i) {
    const keel_custom_operator& custom =
        (&required(options.custom_operators, "custom_operators"))[i];
    require_argument(custom.name != nullptr && custom.run != nullptr, "custom operator ", i,
                     " needs a name and a function");
  }
  return options;
}

std::shared_ptr<const Model> open_model(const std::shared_ptr<const Container>& container,
                                        const Section* section, const keel_model_options& options) {
  LoadedModel loaded;
  try {
    loaded = read_tflite(container, section, options);
  } catch (const Error& error) {
    if (section == nullptr) throw;
    fail(error.status(), "section ", Quoted{section->name}, ": ", error.what());
  }
  settle_instruction_set();
  return std::make_shared<const Model>(std::move(loaded), options);
}

}  // namespace keel::core
