#include "src/tools/compare/comparison.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include "src/tools/common/failure.h"
#include "src/tools/compare/matching.h"

namespace keel::tools {
namespace {

using Describe = keel_tensor_info (Runner::*)(size_t) const;

// For each of the first runner's inputs or outputs, its position in the second: by name if all
// names agree, and otherwise in order.
std::vector<size_t> match_ports(const Runner& first, const Runner& second, size_t count,
                                Describe describe) {
  std::vector<size_t> in_order(count);
  std::iota(in_order.begin(), in_order.end(), 0);
  std::map<std::string_view, size_t> unmatched;
  for (size_t i = 0; i < count; ++i) unmatched[(second.*describe)(i).name] = i;
  std::vector<size_t> by_name;
  for (size_t i = 0; i < count; ++i) {
    const auto match = unmatched.extract((first.*describe)(i).name);
    if (!match) return in_order;
    by_name.push_back(match.mapped());
  }
  return by_name;
}

bool stores_alike(const keel_tensor_info& a, const keel_tensor_info& b) {
  if (a.type != b.type || a.scale_count != b.scale_count) return false;
  const bool has_zeros = a.zero_points != nullptr && b.zero_points != nullptr;
  return std::equal(a.scales, a.scales + a.scale_count, b.scales) &&
         (!has_zeros || std::equal(a.zero_points, a.zero_points + a.scale_count, b.zero_points));
}

// Gives both the same real numbers, each in its own type and quantization.
void run_both(Session& first, Session& second, const std::vector<Array>& inputs) {
  set_inputs(first.runner(), inputs);
  const auto positions =
      match_ports(first.runner(), second.runner(), inputs.size(), &Runner::input_info);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const keel_tensor_info ours = first.runner().input_info(i);
    const keel_tensor_info theirs = second.runner().input_info(positions[i]);
    const Array input = stores_alike(ours, theirs) ? inputs[i] : about(second.path(), [&] {
      return from_real_values(theirs, inputs[i].shape(), real_values(inputs[i].view(), ours));
    });
    second.runner().set_input(positions[i], input.view());
  }
  for (Session* session : {&first, &second}) about(session->path(), [&] { session->run(); });
}

// Strings have no distance, so those that are not equal count as not finite.
Difference difference_of_strings(const TensorView& expected, const TensorView& actual) {
  const auto wanted = expected.values<keel_string>();
  const auto found = actual.values<keel_string>();
  Difference difference;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (std::string_view(wanted[i].data, wanted[i].size) !=
        std::string_view(found[i].data, found[i].size)) {
      ++difference.non_finite;
    }
  }
  return difference;
}

ComparedTensor compare_outputs(const Runner& first, size_t ours, const Runner& second,
                               size_t theirs) {
  const TensorView left = first.output(ours);
  const TensorView right = second.output(theirs);
  const std::vector<double> expected = real_values(left, first.output_info(ours));
  const std::vector<double> actual = real_values(right, second.output_info(theirs));
  const auto is_nan = [](double value) { return std::isnan(value); };
  ComparedTensor result{.name = first.output_info(ours).name,
                        .first_type = describe_tensor(left),
                        .second_type = describe_tensor(right),
                        .is_nan_in_first = std::ranges::any_of(expected, is_nan),
                        .is_nan_in_second = std::ranges::any_of(actual, is_nan)};
  if (left.type() == KEEL_STRING || right.type() == KEEL_STRING) {
    if (result.first_type == result.second_type)
      result.difference = difference_of_strings(left, right);
  } else if (expected.size() == actual.size()) {
    result.difference = difference_of(expected, actual);
  }
  return result;
}

bool has_quantized_tensors(const ModelSubgraph& graph) {
  for (int32_t i = 0; std::cmp_less(i, graph.model.subgraph(graph.index).tensor_count); ++i) {
    if (is_quantized(graph.model.tensor({graph.index, i}))) return true;
  }
  return false;
}

ModelSubgraph open_subgraph(const SessionOptions& options) {
  const Model model = open_model(options);
  return {model, selected_subgraph(model, options)};
}

// An error that a layer only passes on is not its own, so each is held against its inputs.
void find_worst_layers(const ModelSubgraph& graph, const std::vector<TensorPair>& pairs,
                       Comparison& comparison) {
  constexpr size_t kMostLayers = 5;
  constexpr double kLeastLossDb = 0.5;
  // What is far better than the limit counts as exact, or the first rounding would lose the most.
  const double exact_db = comparison.least_snr_db + 20;
  std::map<int32_t, ComparedTensor*> compared;
  for (size_t i = 0; i < pairs.size(); ++i) compared[pairs[i].first.index] = &comparison.tensors[i];
  const keel_subgraph_info info = graph.model.subgraph(graph.index);
  std::vector<double> snr_db(info.tensor_count, exact_db);
  for (int32_t index = 0; std::cmp_less(index, info.operator_count); ++index) {
    const keel_operator_info op = graph.model.op({graph.index, index});
    double before = exact_db;
    for (const int32_t input : std::span(op.inputs, op.input_count)) {
      if (input >= 0) before = std::min(before, snr_db[input]);
    }
    for (const int32_t output : std::span(op.outputs, op.output_count)) {
      if (output >= 0) snr_db[output] = before;
      const auto found = compared.find(output);
      if (found == compared.end()) continue;
      ComparedTensor& tensor = *found->second;
      const bool is_comparable = tensor.difference && tensor.difference->non_finite == 0;
      snr_db[output] = is_comparable ? std::fmin(tensor.difference->snr_db(), exact_db) : -INFINITY;
      tensor.loss_db = snr_db[output] < before ? before - snr_db[output] : 0;
      if (tensor.loss_db >= kLeastLossDb) comparison.worst_layers.push_back(tensor);
    }
  }
  std::ranges::stable_sort(comparison.worst_layers, std::greater(), &ComparedTensor::loss_db);
  comparison.worst_layers.resize(std::min(comparison.worst_layers.size(), kMostLayers));
}

void judge(Comparison& comparison) {
  const auto first = [](const std::vector<ComparedTensor>& tensors, auto holds) {
    const auto found = std::ranges::find_if(tensors, holds);
    return found == tensors.end() ? std::nullopt : std::optional(*found);
  };
  const auto parts = [&](const ComparedTensor& each) {
    return each.parts(comparison.least_snr_db);
  };
  comparison.first_difference = first(comparison.tensors, &ComparedTensor::differs);
  comparison.first_divergence = first(comparison.tensors, parts);
  comparison.first_nan = first(comparison.tensors, &ComparedTensor::has_nan);
  comparison.do_outputs_agree = !first(comparison.outputs, parts);
  if (!comparison.answers.has_changed && !first(comparison.outputs, &ComparedTensor::differs)) {
    comparison.answers = {Task::kUnknown, false,
                          "The answers are the same: the outputs are equal."};
  }
}

}  // namespace

Comparison compare_runs(const ComparisonOptions& options, Observer& observer) {
  constexpr double kLeastFloatSnrDb = 60;
  constexpr double kLeastQuantizedSnrDb = 20;
  const ModelSubgraph ours = open_subgraph(options.first);
  const ModelSubgraph theirs = open_subgraph(options.second);
  const bool has_quantized = has_quantized_tensors(ours) || has_quantized_tensors(theirs);
  Comparison comparison{
      options.least_snr_db.value_or(has_quantized ? kLeastQuantizedSnrDb : kLeastFloatSnrDb)};

  Session left(ours.model, options.first, observer);
  Session right(theirs.model, options.second, observer);
  const size_t output_count = left.runner().output_count();
  if (left.runner().input_count() != right.runner().input_count() ||
      output_count != right.runner().output_count()) {
    reject("the models have {} and {} inputs, and {} and {} outputs", left.runner().input_count(),
           right.runner().input_count(), output_count, right.runner().output_count());
  }
  InputLoader loader(left, with_picture_convention(options.inputs, left, options.task),
                     /*takes_samples=*/false);
  std::optional<Placement> placement;
  if (loader.picture()) placement = loader.picture()->placement;
  const std::vector<Array> inputs = std::move(loader).take_inputs();
  run_both(left, right, inputs);
  comparison.answers = compare_answers(left, right, options.task, placement);
  const auto positions =
      match_ports(left.runner(), right.runner(), output_count, &Runner::output_info);
  for (size_t i = 0; i < output_count; ++i) {
    comparison.outputs.push_back(compare_outputs(left.runner(), i, right.runner(), positions[i]));
  }

  const std::vector<TensorPair> pairs = match_tensors(ours, theirs);
  std::vector<keel_id> left_tensors;
  std::vector<keel_id> right_tensors;
  for (const TensorPair& pair : pairs) {
    left_tensors.push_back(pair.first);
    right_tensors.push_back(pair.second);
  }
  left = Session(ours.model, options.first, observer, left_tensors);
  right = Session(theirs.model, options.second, observer, right_tensors);
  run_both(left, right, inputs);
  for (size_t i = 0; i < pairs.size(); ++i) {
    ComparedTensor& tensor = comparison.tensors.emplace_back(
        compare_outputs(left.runner(), output_count + i, right.runner(), output_count + i));
    tensor.producer = pairs[i].producer;
    tensor.producer_type = ours.model.op(tensor.producer).type;
  }
  find_worst_layers(ours, pairs, comparison);
  judge(comparison);
  return comparison;
}

}  // namespace keel::tools
