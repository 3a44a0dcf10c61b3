#include "subgraph_builder/tflite/reader.h"

#include <algorithm>
#include <numeric>

#include "base/trace.h"
#include "subgraph_builder/container/container.h"
#include "subgraph_builder/tflite/call_order.h"
#include "subgraph_builder/tflite/composites.h"
#include "subgraph_builder/tflite/graph_reader.h"

namespace keel::core {
namespace {

// Damage anywhere refuses the file, unless operators are missing: their operands may look damaged.
void require_undamaged(const Program& program) {
  const auto lacks_operators = [](const SourceGraph& each) { return !each.missing.empty(); };
  if (std::ranges::any_of(program.subgraphs, lacks_operators)) return;
  for (const SourceGraph& subgraph : program.subgraphs) {
    const std::optional<Error>& refusal = subgraph.refusal;
    // A file of weights that is missing stops only the signatures that need it.
    if (!refusal || refusal->status() == KEEL_UNSUPPORTED || refusal->status() == KEEL_IO_ERROR) {
      continue;
    }
    fail(refusal->status(), refusal->what());
  }
}

bool has_entry_among(const ModelFile& file, std::vector<int32_t> subgraphs) {
  std::ranges::sort(subgraphs);
  const auto is_among = [&](int32_t index) { return std::ranges::binary_search(subgraphs, index); };
  return is_among(0) || std::ranges::any_of(file.signatures(), is_among, &Signature::subgraph);
}

Program read_program(const ModelFile& file, const ExternalBuffers& external,
                     const keel_model_options& options) {
  const TraceZone zone("load", "read");
  const OperatorResolver resolver(file, {options.custom_operators, options.custom_operator_count});
  const TensorReader tensors(file, external);
  VariableTable variables;
  Program program;
  program.subgraphs.reserve(file.subgraph_count());
  for (int32_t i = 0; i < static_cast<int32_t>(file.subgraph_count()); ++i) {
    program.subgraphs.push_back(
        GraphReader(file, tensors, variables, i).read(resolver, program.unavailable_operators));
  }
  program.variables = std::move(variables.initial_values);
  require_undamaged(program);

  const std::vector<int32_t> runnable = order_runnable_subgraphs(program.subgraphs);
  const bool is_for_inspection =
      options.allow_unavailable_operators && !program.unavailable_operators.empty();
  if (!is_for_inspection && !has_entry_among(file, runnable)) {
    std::vector<int32_t> all(program.subgraphs.size());
    std::iota(all.begin(), all.end(), 0);
    program.require_available(all);
  }
  expand_composites(file, runnable, program.subgraphs);
  return program;
}

}  // namespace

LoadedModel read_tflite(std::shared_ptr<const Container> container, const Section* section,
                        const keel_model_options& options) {
  LoadedModel model;
  model.file = &model.sources.add(section != nullptr ? section->bytes : container->bytes(),
                                  container->mapping());
  model.container = std::move(container);
  model.section = section;
  auto file = std::make_unique<const ModelFile>(*model.file);
  model.program = read_program(*file, ExternalBuffers(*file, model), options);
  model.description = std::move(file);
  return model;
}

}  // namespace keel::core
