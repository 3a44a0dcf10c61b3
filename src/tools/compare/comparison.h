// Two models, or one model with two settings, tensor by tensor.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "src/tools/compare/answer_change.h"
#include "src/tools/compare/difference.h"
#include "src/tools/session/input_loader.h"

namespace keel::tools {

struct ComparedTensor {
  std::string name;
  std::string first_type;  // With the shape.
  std::string second_type;
  std::optional<Difference> difference;  // None if the sizes differ.
  bool is_nan_in_first = false;
  bool is_nan_in_second = false;
  // Of an intermediate tensor.
  keel_id producer{};
  std::string producer_type;
  // How much worse its SNR is than the worst of its producer's inputs. Infinite where values first
  // fail to be finite or differ in size.
  double loss_db = 0;

  bool differs() const { return !difference || !difference->is_none(); }
  bool has_nan() const { return is_nan_in_first || is_nan_in_second; }
  bool parts(double least_snr_db) const {
    return !difference || difference->non_finite > 0 || difference->snr_db() < least_snr_db;
  }
};

struct Comparison {
  double least_snr_db = 0;  // Tensors part under this ratio of signal to error.
  // From runs that keep no intermediate tensor, since keeping one can prevent a fusion.
  std::vector<ComparedTensor> outputs;
  std::vector<ComparedTensor> tensors;
  // The first of `tensors` that differs at all, that parts, and that has a NaN.
  std::optional<ComparedTensor> first_difference;
  std::optional<ComparedTensor> first_divergence;
  std::optional<ComparedTensor> first_nan;
  bool do_outputs_agree = false;
  AnswerChange answers;
  std::vector<ComparedTensor> worst_layers;  // The few of `tensors` with the greatest loss.

  bool agrees() const { return !first_divergence && !first_nan && do_outputs_agree; }
};

struct ComparisonOptions {
  SessionOptions first;  // Its values count as the expected ones.
  SessionOptions second;
  InputOptions inputs;                 // For the first. The second gets the same real numbers.
  std::optional<double> least_snr_db;  // The default is 60, or 20 if a model is quantized.
  TaskOptions task;
};

Comparison compare_runs(const ComparisonOptions& options, Observer& observer);

enum class ComparisonDetail { kOutputs, kWorstLayers, kAllTensors };

std::string to_text(const Comparison& comparison, ComparisonDetail detail);
Json to_json(const Comparison& comparison);

}  // namespace keel::tools
