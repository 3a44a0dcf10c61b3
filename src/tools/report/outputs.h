// The outputs of one run, summarized.
#pragma once

#include <string>
#include <vector>

#include "src/tools/io/formats/json.h"
#include "src/tools/session/labels.h"

namespace keel::tools {

struct RankedClass {
  size_t index;
  std::string label;
  double score;
};

// An output of the model, or a tensor that was asked for beside them. It points into the runner.
struct OutputReport {
  std::string title;
  std::string file_name;
  keel_tensor_info info;
  TensorView tensor;
  std::vector<std::vector<RankedClass>> top;  // For each row of scores.
  std::vector<std::string> value_labels;
};

// The last `extra_count` of the session's outputs are intermediate tensors.
std::vector<OutputReport> collect_outputs(const Session& session, size_t extra_count);

// Lists the `count` highest classes of each row, if the output has at most `most_rows`.
void rank_classes(const Labels& labels, size_t count, size_t most_rows, OutputReport& output);

std::string to_text(const OutputReport& output);
Json to_json(const std::vector<OutputReport>& outputs);

}  // namespace keel::tools
