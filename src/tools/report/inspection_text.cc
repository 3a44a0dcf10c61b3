#include <map>
#include <unordered_map>
#include <utility>

#include "keel/container.hpp"
#include "src/tools/common/names.h"
#include "src/tools/common/table.h"
#include "src/tools/common/text.h"
#include "src/tools/io/array.h"
#include "src/tools/report/inspection.h"
#include "src/tools/report/profile/output.h"

namespace keel::tools {
namespace {

// What became of each operator, by key_of.
using Fates = std::unordered_map<int64_t, std::string>;

std::string describe_type(const keel_tensor_info& info) {
  std::vector<std::string> sizes;
  for (size_t i = 0; i < info.rank; ++i) {
    const bool varies = info.shape_signature != nullptr && info.shape_signature[i] < 0;
    sizes.push_back(fmt::format("{}{}", info.shape[i], varies ? "?" : ""));
  }
  return fmt::format("{}[{}]", keel_type_name(info.type), join(sizes, ","));
}

std::string describe_quantization(const keel_tensor_info& info) {
  if (info.scale_count == 0) return "";
  if (info.block_size > 0) return fmt::format("blocks of {}", info.block_size);
  if (info.scale_count > 1) {
    return fmt::format("{} scales on axis {}", info.scale_count, info.quantized_axis);
  }
  return fmt::format("scale {:.6g}, zero {}", info.scales[0],
                     info.zero_points == nullptr ? 0 : info.zero_points[0]);
}

void write_ports(std::string& text, const Model& model, int32_t subgraph,
                 std::span<const keel_port> inputs, std::span<const keel_port> outputs,
                 std::string_view title) {
  TextTable table({"", ">tensor", "type", "quantization", "name"});
  for (const auto& [role, ports] : {std::pair("input", inputs), std::pair("output", outputs)}) {
    for (const keel_port& port : ports) {
      const keel_tensor_info info = model.tensor({subgraph, port.tensor});
      table.add({role, std::to_string(port.tensor), describe_type(info),
                 describe_quantization(info), port.name == nullptr ? info.name : port.name});
    }
  }
  text += table.render(title);
}

void write_interfaces(std::string& text, const Model& model) {
  const auto ports = [](const int32_t* tensors, size_t count) {
    std::vector<keel_port> result;
    for (const int32_t tensor : std::span(tensors, count)) result.push_back({nullptr, tensor});
    return result;
  };
  const keel_subgraph_info main = model.subgraph(0);
  write_ports(text, model, 0, ports(main.inputs, main.input_count),
              ports(main.outputs, main.output_count), "Inputs and outputs of subgraph 0");
  for (size_t i = 0; i < model.info().signature_count; ++i) {
    const keel_signature_info info = model.signature(i);
    write_ports(text, model, info.subgraph, {info.inputs, info.input_count},
                {info.outputs, info.output_count},
                fmt::format("Signature '{}' (subgraph {})", info.key, info.subgraph));
  }
}

void write_operator_types(std::string& text, const Model& model) {
  std::map<std::pair<std::string, std::string>, size_t> counts;  // By type and remark.
  for (int32_t graph = 0; std::cmp_less(graph, model.info().subgraph_count); ++graph) {
    for (int32_t i = 0; std::cmp_less(i, model.subgraph(graph).operator_count); ++i) {
      const keel_operator_info info = model.op({graph, i});
      std::vector<std::string> remarks;
      if (info.is_custom) remarks.emplace_back("custom");
      if (!info.is_available)
        remarks.push_back(fmt::format("version {} NOT AVAILABLE", info.version));
      ++counts[{info.type, join(remarks, ", ")}];
    }
  }
  TextTable table({">count", "type", ""});
  for (const auto& [kind, count] : counts) {
    table.add({std::to_string(count), kind.first, kind.second});
  }
  text += table.render("Operator types");
}

void write_subgraph(std::string& text, const Model& model, int32_t subgraph, const Fates& fates) {
  const keel_subgraph_info info = model.subgraph(subgraph);
  TextTable tensors({">index", "type", "kind", "quantization", "name"});
  for (int32_t i = 0; std::cmp_less(i, info.tensor_count); ++i) {
    const keel_tensor_info tensor = model.tensor({subgraph, i});
    const char* kind = tensor.is_variable ? "variable" : tensor.is_constant ? "constant" : "";
    tensors.add({std::to_string(i), describe_type(tensor), kind, describe_quantization(tensor),
                 tensor.name});
  }
  text += tensors.render(fmt::format("Tensors of subgraph {} '{}'", subgraph, info.name));

  TextTable operators({">index", "type", "inputs", "outputs", "fate"});
  for (int32_t i = 0; std::cmp_less(i, info.operator_count); ++i) {
    const keel_operator_info op = model.op({subgraph, i});
    const auto fate = fates.find(key_of({subgraph, i}));
    const char* unplanned = op.is_available ? "" : "NOT AVAILABLE";
    operators.add({std::to_string(i), op.type, join(std::span(op.inputs, op.input_count), ","),
                   join(std::span(op.outputs, op.output_count), ","),
                   fate == fates.end() ? unplanned : fate->second});
  }
  text += operators.render(fmt::format("Operators of subgraph {} '{}'", subgraph, info.name));
}

Fates describe_fates(const Profile& plan) {
  Fates fates;
  for (const auto& [id, fate] : plan.operators()) {
    fates[key_of(id)] = fate == KEEL_FATE_FOLDED    ? "folded: computed while planning"
                        : fate == KEEL_FATE_REMOVED ? "removed: unused, a duplicate or a view"
                                                    : fate_name(fate);
  }
  const std::vector<keel_step_info> steps = plan.steps();
  for (size_t i = 0; i < steps.size(); ++i) {
    for (const keel_id id : std::span(steps[i].operators, steps[i].operator_count)) {
      fates[key_of(id)] += fmt::format(", step {} ({})", i, steps[i].backend);
    }
  }
  return fates;
}

void write_steps(std::string& text, const Model& model, const Profile& plan) {
  TextTable table({">step", "backend", ">partition", "kernel", "operators", "why"});
  size_t number = 0;
  for (const keel_step_info& step : plan.steps()) {
    std::vector<std::string> operators;
    for (const keel_id id : std::span(step.operators, step.operator_count)) {
      operators.push_back(fmt::format("{} {}", format_id(id), model.op(id).type));
    }
    table.add({std::to_string(number++), step.backend,
               step.partition < 0 ? "" : std::to_string(step.partition), step.kernel,
               join(operators, ", "), step.reason});
  }
  text += table.render("Plan");
}

void write_padding(std::string& text, const Inspection& inspection) {
  const keel_padding_info& padding = inspection.padding;
  if (padding.state == KEEL_PADDING_NONE) return;
  const std::string verdict =
      padding.state == KEEL_PADDING_NEEDS_OPTION
          ? fmt::format("skipped only with --skip-padding {}", padding.mask_input)
          : (padding.state == KEEL_PADDING_SKIPPED ? "skipped" : "not skipped");
  text += fmt::format("\nPadding among {} positions is {}: {}.\n", padding.positions, verdict,
                      inspection.padding_reason);
}

void write_plan_summary(std::string& text, const Inspection& inspection) {
  std::map<std::pair<std::string, std::string>, size_t> counts;
  for (const keel_step_info& step : inspection.plan->steps()) ++counts[{step.backend, step.reason}];
  TextTable table({">steps", "backend", "why"});
  for (const auto& [kind, count] : counts) {
    table.add({std::to_string(count), kind.first, kind.second});
  }
  text += table.render("Backends");
  if (!inspection.plan->info().is_complete) {
    text += "\nThe plan stops at a shape or a branch that depends on data.\n";
  }
  write_padding(text, inspection);
  text += fmt::format("\nMemory: {}\n", describe_memory(inspection.memory));
}

void write_sections(std::string& text, const Model& model) {
  const keel_container_info container = container_info(model);
  const std::vector<keel_section_info> all = sections(model);
  TextTable table({">size", "kind", "name"});
  for (size_t i = 0; i < all.size(); ++i) {
    table.add({format_bytes(all[i].content.size), keel_section_kind_name(all[i].kind),
               fmt::format("{}{}", all[i].name, i == container.model_section ? " (shown)" : "")});
  }
  text += table.render("Sections");
}

}  // namespace

std::string to_text(const Inspection& inspection, bool summary_only) {
  const Model& model = inspection.model;
  const keel_model_info info = model.info();
  std::string text = fmt::format(
      "{}: {}, {}, {}\n", printable(inspection.path), format_bytes(info.content.size),
      counted(info.subgraph_count, "subgraph"), counted(info.signature_count, "signature"));
  if (*info.description != '\0') text += fmt::format("{}\n", printable(info.description));
  write_sections(text, model);
  TextTable metadata({">size", "name"});
  for (size_t i = 0; i < info.metadata_count; ++i) {
    const Metadata entry = model.metadata(i);
    metadata.add({format_bytes(entry.content.size()), std::string(entry.name)});
  }
  text += metadata.render("Metadata");
  write_interfaces(text, model);
  write_operator_types(text, model);
  if (!summary_only) {
    const Fates fates = inspection.plan ? describe_fates(*inspection.plan) : Fates();
    for (int32_t i = 0; std::cmp_less(i, info.subgraph_count); ++i)
      write_subgraph(text, model, i, fates);
    if (inspection.plan) write_steps(text, model, *inspection.plan);
  }
  if (inspection.plan) write_plan_summary(text, inspection);
  return text;
}

}  // namespace keel::tools
