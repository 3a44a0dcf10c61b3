// Each function holds one run against one kind of truth. It rejects a truth that does not fit.
#pragma once

#include "src/tools/eval/data/dataset.h"
#include "src/tools/eval/results.h"
#include "src/tools/tasks/decoder.h"

namespace keel::tools {

// A sample that has just been run.
struct SampleRun {
  const Session& session;
  const Decoder& decoder;
  const Sample& sample;
  int64_t position;
  std::optional<Placement> placement;  // If it is a picture.

  WorstCase as_worst_case(double error, std::string summary) const {
    return {position, sample.name, sample.path, error, std::move(summary)};
  }
};

void judge_class(const SampleRun& run, const Answer& answer, bool is_output_chosen,
                 EvaluationResults& results);

// `sigmas` is empty for boxes. Objects of classes outside `categories` do not count, unless that is
// empty.
void judge_objects(const SampleRun& run, const Answer& answer,
                   const std::map<size_t, CocoId>& categories, std::span<const double> sigmas,
                   EvaluationResults& results);

// Without an `ignored_value` it is 255, unless there are only two classes: then 255 is class 1.
ClassMap read_mask(const std::string& path, const Labels& labels, std::optional<int> ignored_value,
                   Observer& observer);
void judge_mask(const SampleRun& run, const Answer& answer, const ClassMap& truth,
                EvaluationResults& results);

// Against the list's tags, or else the array `labels` of the sample's .npz, if it has one.
void judge_tokens(const SampleRun& run, const Answer& answer, EvaluationResults& results);

void judge_references(const SampleRun& run, EvaluationResults& results);

}  // namespace keel::tools
