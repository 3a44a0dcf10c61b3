#include "subgraph_builder/ops/control_flow.h"

#include "subgraph_builder/tflite/file_operator.h"

namespace keel::core {
namespace {

void set_callees(const FileOperator& file, Node& node, const Shape& indices) {
  CallAttributes call;
  for (const int64_t index : indices) call.subgraphs.push_back(file.called_subgraph(index));
  node.attributes = std::move(call);
}

void parse_if(const FileOperator& file, Node& node) {
  const auto& options = file.options<tflite::IfOptions>();
  set_callees(file, node, {options.then_subgraph_index(), options.else_subgraph_index()});
}

void parse_case(const FileOperator& file, Node& node) {
  const Shape branches =
      to_shape(file.options<tflite::StablehloCaseOptions>().branch_subgraph_indices());
  require(!branches.empty(), "it has no branches");
  set_callees(file, node, branches);
}

void parse_while(const FileOperator& file, Node& node) {
  const auto& options = file.options<tflite::WhileOptions>();
  require(node.inputs.size() == node.outputs.size(), "it has ", node.inputs.size(), " inputs but ",
          node.outputs.size(), " outputs");
  set_callees(file, node, {options.cond_subgraph_index(), options.body_subgraph_index()});
}

void parse_call_once(const FileOperator& file, Node& node) {
  set_callees(file, node, {file.options<tflite::CallOnceOptions>().init_subgraph_index()});
}

void parse_composite(const FileOperator& file, Node& node) {
  set_callees(file, node,
              {file.options<tflite::StableHLOCompositeOptions>().decomposition_subgraph_index()});
}

void parse_var_handle(const FileOperator& file, Node& node) {
  const auto& options = file.options<tflite::VarHandleOptions>();
  node.attributes =
      HandleAttributes{file.variable_handle(flatbuffers::GetStringView(options.container()),
                                            flatbuffers::GetStringView(options.shared_name()))};
}

void infer_var_handle(const NodeView& /*node*/, std::span<Shape> outputs) { outputs[0] = {}; }

OpDefinition dynamic(Op op, Arity inputs, Arity outputs,
                     void (*parse)(const FileOperator&, Node&)) {
  return {.op = op,
          .inputs = inputs,
          .outputs = outputs,
          .types = kAllTypes,
          .parse = parse,
          .flops = no_flops,
          .evaluation = Evaluation::kDynamic};
}

}  // namespace

void define_control_flow_operators(OpTable& table) {
  constexpr Arity kAnyNumber{0, Arity::kAny};
  constexpr Arity kAtLeastOne{1, Arity::kAny};
  table.push_back(dynamic(Op::IF, kAtLeastOne, kAnyNumber, parse_if));
  table.push_back(dynamic(Op::STABLEHLO_CASE, kAtLeastOne, kAnyNumber, parse_case));
  table.push_back(dynamic(Op::WHILE, kAnyNumber, kAnyNumber, parse_while));
  table.push_back(dynamic(Op::CALL_ONCE, 0, 0, parse_call_once));
  table.push_back(dynamic(Op::STABLEHLO_COMPOSITE, kAnyNumber, kAnyNumber, parse_composite));
  table.push_back(dynamic(Op::READ_VARIABLE, 1, 1, nullptr));
  table.push_back(dynamic(Op::ASSIGN_VARIABLE, 2, 0, nullptr));
  table.push_back({.op = Op::VAR_HANDLE,
                   .inputs = 0,
                   .types = {DType::kResource, DType::kInt32},
                   .parse = parse_var_handle,
                   .infer = infer_var_handle,
                   .flops = no_flops});
}

}  // namespace keel::core
