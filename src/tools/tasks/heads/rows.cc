// Answers that are rows of numbers: scores for the whole input or for each token, and embeddings.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "src/tools/tasks/heads/head.h"

namespace keel::tools {
namespace {

size_t row_length(const OutputOutline& output) {
  return output.shape.empty() ? 1 : output.shape.back();
}

bool ends_in_dense_layer(const OutputOutline& output) {
  return output.producer == "FULLY_CONNECTED" || output.producer == "BATCH_MATMUL" ||
         output.producer == "SOFTMAX" || output.producer == "LOG_SOFTMAX" ||
         output.producer == "LOGISTIC";
}

Answer decode_tokens(size_t index, size_t classes, bool are_probabilities, const HeadInput& input) {
  const RealTensor scores = input.output(index);
  expect_layout(!scores.shape.empty() && std::cmp_equal(scores.shape.back(), classes), index,
                scores);
  Answer answer;
  for (size_t position = 0; position < scores.values.size() / classes; ++position) {
    const double* row = &scores.values[position * classes];
    const size_t label = highest(row, classes);
    double sum = 0;
    for (size_t i = 0; i < classes; ++i) sum += std::exp(row[i] - row[label]);
    answer.tokens.push_back({position, label, are_probabilities ? row[label] : 1 / sum});
  }
  return answer;
}

}  // namespace

std::optional<Head> tokens_head(const ModelOutline& model) {
  // More are a vocabulary, or hidden states.
  constexpr size_t kMostUnnamedTags = 100;
  const OutputOutline& output = model.main();
  const size_t classes = row_length(output);
  if (!output.is_real || output.shape.size() < 2 || classes < 2) return std::nullopt;
  const bool has_row_for_each_token =
      model.tokens && output.shape.size() == 3 && model.has_one_answer() &&
      std::equal(model.tokens->begin(), model.tokens->end(), output.shape.begin());
  const bool has_tags =
      model.label_count == classes || (classes <= kMostUnnamedTags && ends_in_dense_layer(output));
  if (!(has_row_for_each_token && has_tags) && !model.is_asked_for(Task::kTokenClassification)) {
    return std::nullopt;
  }
  return Head{.task = Task::kTokenClassification,
              .description = "scores for each token",
              .output = model.main_output,
              .class_count = classes,
              .decode = [index = model.main_output, classes,
                         is_softmax = output.producer == "SOFTMAX"](const HeadInput& input) {
                return decode_tokens(index, classes, is_softmax, input);
              }};
}

std::optional<Head> classification_head(const ModelOutline& model) {
  const OutputOutline& output = model.main();
  const TaskOptions& options = model.options;
  const size_t classes = row_length(output);
  const size_t count = element_count(output.shape);
  const bool is_named = options.labels.file || options.labels.scores || options.expects_classes ||
                        output.has_axis_labels || model.yolo_task == "classify";
  const bool is_softmax = model.outputs.size() == 1 && count == classes && classes > 1 &&
                          (output.producer == "SOFTMAX" || output.producer == "LOG_SOFTMAX");
  // A detector's scores belong to its boxes, and not to classes.
  const bool has_scores = output.is_real && count > 0 && count <= kMostRowsOfScores * classes &&
                          !has_boxes_beside_main(model);
  if (!(has_scores && (is_named || is_softmax)) && !model.is_asked_for(Task::kClassification)) {
    return std::nullopt;
  }
  Head head{.task = Task::kClassification,
            .description = fmt::format("scores in output {}", model.main_output),
            .output = model.main_output,
            .class_count = std::max<size_t>(classes, options.is_for_scoring ? 2 : 1),
            .decode = [index = model.main_output](const HeadInput& input) {
              return Answer{.values = input.output(index).values};
            }};
  if (model.yolo_task == "classify") head.convention = {"YOLO", 255, Fit::kCrop};
  return head;
}

std::optional<Head> embedding_head(const ModelOutline& model) {
  constexpr size_t kShortestTextEmbedding = 128;
  const OutputOutline& output = model.main();
  const size_t length = row_length(output);
  const bool is_pooled_text =
      model.tokens && length >= kShortestTextEmbedding && !ends_in_dense_layer(output);
  const bool is_evident = model.outputs.size() == 1 && element_count(output.shape) == length &&
                          (output.producer == "L2_NORMALIZATION" || is_pooled_text);
  if (!output.is_real || !(is_evident || model.is_asked_for(Task::kEmbedding))) return std::nullopt;
  return Head{.task = Task::kEmbedding,
              .description = fmt::format("a vector in output {}", model.main_output),
              .output = model.main_output,
              .class_count = 1,
              .decode = [index = model.main_output](const HeadInput& input) {
                return Answer{.values = input.output(index).values};
              }};
}

}  // namespace keel::tools
