#include <algorithm>
#include <cmath>
#include <limits>

#include "src/tools/common/failure.h"
#include "src/tools/eval/judges/judge.h"

namespace keel::tools {
namespace {

// JSON has no place for the others.
double finite(double score) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  return std::isnan(score) ? -kLargest : std::clamp<double>(score, -kLargest, kLargest);
}

}  // namespace

void judge_class(const SampleRun& run, const Answer& answer, bool is_output_chosen,
                 EvaluationResults& results) {
  const Labels& labels = run.decoder.labels();
  const std::vector<double>& scores = answer.values;
  if (scores.size() != labels.size()) {
    const size_t output = run.decoder.head().output;
    reject("output {} is {}, and not one row of {} scores{}", output,
           describe_tensor(run.session.runner().output(output)), labels.size(),
           is_output_chosen ? "" : "; see --scores");
  }
  const size_t label = *run.sample.label;
  const std::vector<size_t> top = top_classes(scores, 5);
  const bool is_valid = !std::isnan(scores[label]);
  const bool is_right = is_valid && top[0] == label;
  const bool is_near = is_valid && std::ranges::count(top, label) > 0;
  const auto truth = static_cast<int64_t>(label);
  const auto predicted = static_cast<int64_t>(top[0]);
  results.classes[truth] = {labels.name(label), 1, is_right, is_near};
  results.classes[predicted].label = labels.name(top[0]);
  results.classes[predicted].predicted = 1;
  results.confusion[{truth, predicted}] = 1;
  if (is_right) return;
  const Mistake mistake = {run.position, run.sample.name,       truth,
                           predicted,    finite(scores[label]), finite(scores[top[0]])};
  results.worst_mistakes.push_back(mistake);
  results.worst_cases.push_back(
      run.as_worst_case(mistake.predicted_score - mistake.label_score,
                        fmt::format("{} ({:.3g}) is taken for {} ({:.3g})", labels.name(label),
                                    scores[label], labels.name(top[0]), scores[top[0]])));
}

}  // namespace keel::tools
