#pragma once

#include "src/tools/eval/data/dataset.h"
#include "src/tools/eval/evaluate.h"
#include "src/tools/tasks/decoder.h"

namespace keel::tools {

struct ScoredSample {
  EvaluationResults results;
  std::string prediction;  // A line of JSON, if the options ask for those and the file was scored.
};

// Runs one sample and judges the outputs. Threads share it, each with a session of its own.
class Scorer {
 public:
  // It keeps a reference to the options.
  Scorer(Session& session, const EvaluationOptions& options);
  Scorer(const Scorer&) = delete;
  Scorer& operator=(const Scorer&) = delete;

  const Decoder& decoder() const { return decoder_; }
  const Dataset& dataset() const { return dataset_; }
  std::set<std::string> preprocessing() const { return loader_.preprocessing(); }

  // A fault of the sample's own makes it a skipped file. Any other is thrown.
  ScoredSample score(Session& session, int64_t position, const Sample& sample) const;

 private:
  ScoredSample run_and_judge(Session& session, int64_t position, const Sample& sample) const;
  std::string describe_prediction(const Sample& sample, const Answer& answer) const;

  const EvaluationOptions& options_;
  Decoder decoder_;
  InputLoader loader_;
  Dataset dataset_;
  std::vector<double> sigmas_;  // Empty unless keypoints are scored.
};

// Until the data shows that there are classes, the task of such a model is unknown.
bool is_classification_assumed(const Decoder& decoder);

}  // namespace keel::tools
