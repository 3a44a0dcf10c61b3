#include "subgraph_builder/tflite/operator_resolver.h"

#include <algorithm>

#include "subgraph_builder/ops/registry.h"

namespace keel::core {
namespace {

constexpr OpDefinition kCallerDefinition{.op = Op::CUSTOM,
                                         .custom_name = "custom",
                                         .inputs = {0, Arity::kAny},
                                         .outputs = {0, Arity::kAny},
                                         .types = kAllTypes,
                                         .flops = no_flops,
                                         .evaluation = Evaluation::kDynamic};

OperatorResolver::Resolution resolve_code(const OperatorCode& code,
                                          std::span<const keel_custom_operator> custom_operators) {
  if (code.op == Op::CUSTOM) {
    for (const keel_custom_operator& custom : custom_operators) {
      if (code.name == custom.name) return {&kCallerDefinition, &custom};
    }
    return {find_custom_definition(code.name)};
  }
  const OpDefinition* definition = find_definition(code.op);
  return {definition != nullptr && code.version <= definition->max_version ? definition : nullptr};
}

std::string explain(const OperatorCode& code) {
  if (code.op == Op::CUSTOM) {
    return concat(Quoted{code.name},
                  code.name.starts_with("Flex")
                      ? ", a TensorFlow operator: convert the model without SELECT_TF_OPS, or "
                        "register it as a custom operator"
                      : ", a custom operator: register it in the model's options");
  }
  if (const OpDefinition* known = find_definition(code.op)) {
    return concat(code.name, " version ", code.version, ", newer than version ", known->max_version,
                  " that Keel runs: update Keel, or use an older converter");
  }
  return concat(code.name,
                ", a builtin operator that Keel lacks: update Keel, or convert without it");
}

}  // namespace

OperatorResolver::OperatorResolver(const ModelFile& file,
                                   std::span<const keel_custom_operator> custom_operators)
    : file_(file) {
  for (const OperatorCode& code : file.operator_codes()) {
    resolutions_.push_back(resolve_code(code, custom_operators));
  }
}

std::vector<bool> OperatorResolver::available_codes() const {
  std::vector<bool> available;
  available.reserve(resolutions_.size());
  for (const Resolution& each : resolutions_) available.push_back(each.definition != nullptr);
  return available;
}

std::string OperatorResolver::describe_unavailable() const {
  std::vector<bool> settled = available_codes();
  if (std::find(settled.begin(), settled.end(), false) == settled.end()) return {};
  std::string list;
  for (keel_id id{}; static_cast<size_t>(id.subgraph) < file_.subgraph_count(); ++id.subgraph) {
    for (id.index = 0; static_cast<size_t>(id.index) < file_.operator_count(id.subgraph);
         ++id.index) {
      const size_t code = file_.code_index(id);
      if (settled[code]) continue;
      settled[code] = true;
      list += concat("\n  ", explain(file_.operator_codes()[code]), " (first at operator ",
                     id.index, " of subgraph ", id.subgraph, ")");
    }
  }
  return list.empty() ? list : "the model needs operators that are not available:" + list;
}

}  // namespace keel::core
