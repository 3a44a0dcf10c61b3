#include "src/profile/operator_facts.h"

#include <algorithm>
#include <span>
#include <string_view>

namespace keel::core {
namespace {

double elements_of(std::span<const int64_t> shape) {
  double count = 1;
  for (const int64_t size : shape) count *= size;
  return std::max(count, 1.0);
}

bool has_output(const keel_operator_info& op) { return op.output_count > 0 && op.outputs[0] >= 0; }

}  // namespace

const char* operator_name(const ModelDescription& description, keel_id id) {
  const keel_operator_info op = description.operator_info(id);
  return has_output(op) ? description.tensor_name({id.subgraph, op.outputs[0]}) : "";
}

bool is_weighted_sum(const keel_operator_info& op) {
  constexpr std::string_view kTypes[] = {"CONV_2D",           "CONV_3D",         "TRANSPOSE_CONV",
                                         "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "BATCH_MATMUL"};
  return std::ranges::count(kTypes, std::string_view(op.type)) > 0 && op.input_count >= 2 &&
         op.inputs[1] >= 0;
}

double estimate_work(const keel_operator_info& op, const Graph& declared) {
  if (!has_output(op)) return 1;
  const std::span<const int64_t> output = declared.values[op.outputs[0]].shape;
  if (!is_weighted_sum(op) || output.empty()) return elements_of(output);
  std::span<const int64_t> weights = declared.values[op.inputs[1]].shape;
  if (std::string_view(op.type) == "BATCH_MATMUL" && weights.size() > 2) weights = weights.last(2);
  const double channels = std::max<int64_t>(output.back(), 1);
  return elements_of(output) * std::max(elements_of(weights) / channels, 1.0);
}

}  // namespace keel::core
