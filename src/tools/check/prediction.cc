#include "src/tools/check/prediction.h"

#include <algorithm>
#include <span>

#include "src/tools/io/array.h"

namespace keel::tools {
namespace {

// Only a point at which to speak up: no count is known to decide whether a compiler copes.
constexpr size_t kManyOperators = 2000;

std::string_view status_of(const std::vector<const MatrixEntry*>& entries) {
  std::string_view status = kUnknown;
  bool is_uncertain = false;
  for (const MatrixEntry* entry : entries) {
    if (entry->has_unknown_constraint) continue;
    if (status != kUnknown && status != entry->status) return kConflicting;
    status = entry->status;
  }
  // An entry that may or may not apply matters only if it says otherwise.
  for (const MatrixEntry* entry : entries) is_uncertain |= entry->status != status;
  return is_uncertain ? kUnknown : status;
}

OperatorPrediction predict_operator(const Model& model, keel_id id,
                                    const CompatibilityMatrix& matrix) {
  const keel_operator_info op = model.op(id);
  OperatorPrediction prediction{.id = id, .type = op.type, .status = kUnknown};
  std::optional<keel_tensor_info> output;
  if (op.output_count != 0 && op.outputs[0] >= 0) {
    output = model.tensor({id.subgraph, op.outputs[0]});
    prediction.output = describe_tensor(output->type, {output->shape, output->rank});
    if (has_dynamic_shape(*output)) prediction.output += " dynamic";
  }
  // Entries describe results. But what a backend cannot make, it may well not read either.
  const auto covers_input = [&](const MatrixEntry& entry) {
    return std::ranges::any_of(std::span(op.inputs, op.input_count), [&](int32_t index) {
      if (index < 0) return false;
      const keel_tensor_info input = model.tensor({id.subgraph, index});
      return !input.is_constant && entry.covers(input);
    });
  };
  for (auto [found, end] = matrix.entries.equal_range(prediction.type); found != end; ++found) {
    const MatrixEntry& entry = found->second;
    if ((output && entry.covers(*output)) || (entry.status != kDelegated && covers_input(entry))) {
      prediction.entries.push_back(&entry);
    }
  }
  prediction.status = status_of(prediction.entries);
  return prediction;
}

// The sides take turns, and each runs all that it can: an operator goes to its side's first turn
// that is not before those of its inputs.
std::vector<PredictedPartition> partition(const Model& model, int32_t subgraph,
                                          std::span<const OperatorPrediction> operators,
                                          bool accelerates_unknown) {
  std::vector<PredictedPartition> turns;
  std::vector<size_t> turn_of_tensor(model.subgraph(subgraph).tensor_count);
  for (const OperatorPrediction& each : operators) {
    const bool is_accelerated =
        each.status == kDelegated || each.status == kIncorrect ||
        (accelerates_unknown && (each.status == kUnknown || each.status == kConflicting));
    if (turns.empty()) turns.push_back({subgraph, is_accelerated});
    const keel_operator_info op = model.op(each.id);
    size_t turn = 0;
    for (const int32_t input : std::span(op.inputs, op.input_count)) {
      if (input >= 0) turn = std::max(turn, turn_of_tensor.at(input));
    }
    if (turns[turn].is_accelerated != is_accelerated) ++turn;
    if (turn == turns.size()) turns.push_back({subgraph, is_accelerated});
    turns[turn].operators.push_back(each.id.index);
    for (const int32_t output : std::span(op.outputs, op.output_count)) {
      if (output >= 0) turn_of_tensor.at(output) = turn;
    }
  }
  return turns;
}

}  // namespace

Prediction predict(const Model& model, const CompatibilityMatrix& matrix) {
  Prediction prediction;
  const auto subgraph_count = static_cast<int32_t>(model.info().subgraph_count);
  for (int32_t subgraph = 0; subgraph < subgraph_count; ++subgraph) {
    const auto count = static_cast<int32_t>(model.subgraph(subgraph).operator_count);
    for (int32_t index = 0; index < count; ++index) {
      prediction.operators.push_back(predict_operator(model, {subgraph, index}, matrix));
    }
    const auto operators = std::span(prediction.operators).last(count);
    std::ranges::move(partition(model, subgraph, operators, false),
                      std::back_inserter(prediction.partitions));
    prediction.hopeful_partition_count += partition(model, subgraph, operators, true).size();
  }
  if (prediction.operators.size() > kManyOperators) {
    prediction.warnings.push_back(
        "the model has " + std::to_string(prediction.operators.size()) +
        " operators. Compiling so many can take minutes or exhaust memory, but no count is known "
        "to decide that; try it with 'keel probe'");
  }
  return prediction;
}

}  // namespace keel::tools
