#include <algorithm>
#include <cmath>

#include "src/tools/common/failure.h"
#include "src/tools/common/text.h"
#include "src/tools/eval/data/class_finder.h"
#include "src/tools/eval/judges/judge.h"
#include "src/tools/io/files.h"
#include "src/tools/io/formats/npz.h"
#include "src/tools/io/numbers.h"
#include "src/tools/tasks/entities.h"

namespace keel::tools {
namespace {

// Numbers, of which negative ones leave a token out; or names.
std::vector<int64_t> tags_in_archive(const std::string& path, const Labels& labels) {
  if (extension_of(path) != ".npz") return {};
  Npz archive(path);
  const std::vector<std::string> names = archive.names();
  if (std::ranges::count(names, "labels") == 0) return {};
  const Array array = archive.read("labels", KEEL_INT64);
  std::vector<int64_t> tags;
  if (array.type() == KEEL_STRING) {
    ClassFinder finder(labels);
    const TensorView view = array.view();
    for (const keel_string& each : view.values<keel_string>()) {
      tags.push_back(finder.find_tag({each.data, each.size}, "labels"));
    }
    finder.reject_unknown_names();
  }
  for (const double value : stored_values(array.view())) {
    if (value != std::floor(value) || value >= static_cast<double>(labels.size())) {
      reject("'labels' has {}, but the model's classes go from 0 to {}", value, labels.size() - 1);
    }
    tags.push_back(value < 0 ? kNoTag : static_cast<int64_t>(value));
  }
  return tags;
}

// Both lists are in the order of their positions.
void count_entities(const std::vector<Entity>& truths, const std::vector<Entity>& found,
                    EvaluationResults& results) {
  for (const Entity& each : truths) ++results.entities[each.type].count;
  for (const Entity& each : found) {
    const auto truth = std::ranges::lower_bound(truths, each.first, {}, &Entity::first);
    MatchCounts& counts = results.entities[each.type];
    ++counts.predicted;
    if (truth != truths.end() && *truth == each) ++counts.right;
  }
}

}  // namespace

void judge_tokens(const SampleRun& run, const Answer& answer, EvaluationResults& results) {
  const Labels& labels = run.decoder.labels();
  const std::vector<int64_t> tags =
      run.sample.tags.empty() ? tags_in_archive(run.sample.path, labels) : run.sample.tags;
  if (tags.empty()) return;
  const Shape shape = shape_of(run.session.runner().output(run.decoder.head().output));
  const size_t positions = element_count(shape) / labels.size();
  if (shape.size() > 2 && shape[0] != 1)
    reject("it is a batch of {} sequences, and not one", shape[0]);
  // Tags that are a word's and not a token's would shift silently.
  const size_t needed = answer.tokens.empty() ? 0 : answer.tokens.back().position + 1;
  if (tags.size() < needed || tags.size() > positions) {
    reject("it has {} for {}; each token needs one, which may be -100",
           counted(tags.size(), "label"),
           counted(tags.size() < needed ? needed : positions, "token"));
  }
  std::vector<TokenClass> truths;
  std::vector<TokenClass> found;
  int64_t wrong = 0;
  for (const TokenClass& token : answer.tokens) {
    const int64_t tag = tags[token.position];
    if (tag == kNoTag) continue;
    truths.push_back({token.position, static_cast<size_t>(tag)});
    found.push_back(token);
    ++results.confusion[{tag, static_cast<int64_t>(token.label)}];
    wrong += truths.back().label == token.label ? 0 : 1;
  }
  results.name_confused_classes(labels);
  if (has_entity_tags(labels)) {
    count_entities(find_entities(truths, labels), find_entities(found, labels), results);
  }
  if (wrong == 0) return;
  results.worst_cases.push_back(
      run.as_worst_case(static_cast<double>(wrong),
                        fmt::format("{} of {} wrong", wrong, counted(truths.size(), "token"))));
}

}  // namespace keel::tools
