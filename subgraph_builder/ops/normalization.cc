#include "subgraph_builder/ops/normalization.h"

#include "subgraph_builder/tflite/file_operator.h"

namespace keel::core {
namespace {

void parse_softmax(const FileOperator& file, Node& node) {
  node.attributes = SoftmaxAttributes{file.options<tflite::SoftmaxOptions>().beta()};
}

void parse_l2_normalization(const FileOperator& file, Node& node) {
  node.activation =
      file.activation(file.options<tflite::L2NormOptions>().fused_activation_function());
}

void parse_local_response(const FileOperator& file, Node& node) {
  const auto& options = file.options<tflite::LocalResponseNormalizationOptions>();
  require(options.radius() >= 0, "the radius, ", options.radius(), ", is negative");
  node.attributes =
      LocalResponseAttributes{options.radius(), options.bias(), options.alpha(), options.beta()};
}

void infer_normalization(const NodeView& node, std::span<Shape> outputs) {
  const Value& input = node.input(0);
  require(input.rank() >= 1, "the input, ", input, ", has no axis to normalize along");
  if (kFloatTypes.contains(input.type)) {
    require_same_type(input, node.output());
  } else {
    require_type(node.output(), kQuantizedTypes, "the output");
    require(input.is_per_tensor() && node.output().is_per_tensor(), "operands of type ", input.type,
            " need one quantization scale");
  }
  outputs[0] = input.shape;
}

// A pass to gather each row's statistics, and one to apply them.
uint64_t normalization_flops(const NodeView& node) {
  return 4 * static_cast<uint64_t>(node.output().elements());
}

}  // namespace

void define_normalization_operators(OpTable& table) {
  const auto define = [&](Op op, int max_version, decltype(OpDefinition::parse) parse) {
    table.push_back({.op = op,
                     .max_version = max_version,
                     .types = kFloatTypes | kQuantizedTypes,
                     .parse = parse,
                     .infer = infer_normalization,
                     .flops = normalization_flops});
  };
  define(Op::SOFTMAX, 4, parse_softmax);
  define(Op::LOG_SOFTMAX, 2, nullptr);
  define(Op::L2_NORMALIZATION, 2, parse_l2_normalization);
  define(Op::LOCAL_RESPONSE_NORMALIZATION, 1, parse_local_response);
}

}  // namespace keel::core
