#include <utility>

#include "keel/container.hpp"
#include "src/tools/common/names.h"
#include "src/tools/report/inspection.h"
#include "src/tools/report/profile/output.h"

namespace keel::tools {
namespace {

// The array of `describe(0)` to `describe(count - 1)`.
template <typename Describe>
Json numbered(size_t count, Describe describe) {
  Json items = Json::array();
  for (size_t i = 0; i < count; ++i) items.push(describe(static_cast<int32_t>(i)));
  return items;
}

Json describe_quantization(const keel_tensor_info& info) {
  if (info.scale_count == 0) return {};
  const size_t zero_count = info.zero_points == nullptr ? 0 : info.scale_count;
  return Json::object({{"scales", Json::array(std::span(info.scales, info.scale_count))},
                       {"zero_points", Json::array(std::span(info.zero_points, zero_count))},
                       {"axis", info.quantized_axis},
                       {"block_size", info.block_size}});
}

Json describe(const keel_tensor_info& info) {
  const bool varies = info.shape_signature != nullptr;
  return Json::object({{"index", info.id.index},
                       {"name", info.name},
                       {"type", keel_type_name(info.type)},
                       {"shape", Json::array(std::span(info.shape, info.rank))},
                       {"shape_signature",
                        varies ? Json::array(std::span(info.shape_signature, info.rank)) : Json()},
                       {"quantization", describe_quantization(info)},
                       {"constant", info.is_constant},
                       {"variable", info.is_variable}});
}

Json describe(const keel_operator_info& info, int32_t index) {
  return Json::object({{"index", index},
                       {"type", info.type},
                       {"version", info.version},
                       {"custom", info.is_custom},
                       {"available", info.is_available},
                       {"inputs", Json::array(std::span(info.inputs, info.input_count))},
                       {"outputs", Json::array(std::span(info.outputs, info.output_count))}});
}

Json describe_subgraph(const Model& model, int32_t subgraph) {
  const keel_subgraph_info info = model.subgraph(subgraph);
  const auto tensor = [&](int32_t i) { return describe(model.tensor({subgraph, i})); };
  const auto op = [&](int32_t i) { return describe(model.op({subgraph, i}), i); };
  return Json::object({{"name", info.name},
                       {"inputs", Json::array(std::span(info.inputs, info.input_count))},
                       {"outputs", Json::array(std::span(info.outputs, info.output_count))},
                       {"tensors", numbered(info.tensor_count, tensor)},
                       {"operators", numbered(info.operator_count, op)}});
}

Json describe(const keel_signature_info& info) {
  const auto port = [](const keel_port& each) {
    return Json::object({{"name", each.name}, {"tensor", each.tensor}});
  };
  return Json::object({{"key", info.key},
                       {"subgraph", info.subgraph},
                       {"inputs", Json::array(std::span(info.inputs, info.input_count), port)},
                       {"outputs", Json::array(std::span(info.outputs, info.output_count), port)}});
}

Json describe_padding(const Inspection& inspection) {
  if (!inspection.plan) return {};
  constexpr const char* kStates[] = {"none", "skipped", "needs_option", "blocked"};
  const keel_padding_info& padding = inspection.padding;
  const keel_id obstacle = padding.obstacle;
  return Json::object(
      {{"state", kStates[padding.state]},
       {"reason", inspection.padding_reason},
       {"obstacle", obstacle.index < 0 ? Json()
                                       : Json::object({{"subgraph", obstacle.subgraph},
                                                       {"index", obstacle.index}})},
       {"mask_input", padding.mask_input < 0 ? Json() : Json(padding.mask_input)},
       {"positions", padding.positions}});
}

Json describe_plan(const Inspection& inspection) {
  if (!inspection.plan) return {};
  const auto op = [&](keel_id id) {
    return Json::object(
        {{"subgraph", id.subgraph}, {"index", id.index}, {"type", inspection.model.op(id).type}});
  };
  const auto step = [&](const keel_step_info& info) {
    return Json::object(
        {{"kernel", info.kernel},
         {"backend", info.backend},
         {"reason", info.reason},
         {"shape_key", info.shape_key},
         {"parameters", info.parameters},
         {"partition", info.partition < 0 ? Json() : Json(info.partition)},
         {"operators", Json::array(std::span(info.operators, info.operator_count), op)}});
  };
  const auto fate = [&](const keel_operator_fate& each) {
    Json entry = op(each.id);
    entry.set("fate", fate_name(each.fate));
    return entry;
  };
  return Json::object({{"complete", inspection.plan->info().is_complete},
                       {"steps", Json::array(inspection.plan->steps(), step)},
                       {"operators", Json::array(inspection.plan->operators(), fate)},
                       {"memory", to_json(inspection.memory)}});
}

}  // namespace

Json to_json(const Inspection& inspection) {
  const Model& model = inspection.model;
  const keel_model_info info = model.info();
  const auto metadata = [&](int32_t i) {
    const Metadata entry = model.metadata(i);
    return Json::object({{"name", entry.name}, {"bytes", entry.content.size()}});
  };
  const std::vector<keel_section_info> all_sections = sections(model);
  const auto section = [&](int32_t i) {
    const keel_section_info& entry = all_sections[i];
    return Json::object({{"name", entry.name},
                         {"kind", keel_section_kind_name(entry.kind)},
                         {"bytes", entry.content.size},
                         {"is_shown", std::cmp_equal(i, container_info(model).model_section)}});
  };
  const auto signature = [&](int32_t i) { return describe(model.signature(i)); };
  const auto subgraph = [&](int32_t i) { return describe_subgraph(model, i); };
  return Json::object(
      {{"model", inspection.path},
       {"bytes", info.content.size},
       {"description", info.description},
       {"sections", numbered(all_sections.size(), section)},
       {"metadata", numbered(info.metadata_count, metadata)},
       {"signatures", numbered(info.signature_count, signature)},
       {"subgraphs", numbered(info.subgraph_count, subgraph)},
       {"plan", describe_plan(inspection)},
       {"padding", describe_padding(inspection)},
       {"plan_error", inspection.plan_error ? Json(inspection.plan_error->what()) : Json()}});
}

}  // namespace keel::tools
