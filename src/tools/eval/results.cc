#include "src/tools/eval/results.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "src/tools/common/failure.h"

namespace keel::tools {
namespace {

constexpr size_t kMistakesKept = 50;
constexpr size_t kWorstCasesKept = 12;
constexpr size_t kSkippedKept = 100;

// Keeps the items with the least keys. Both lists are sorted.
template <typename Item, typename Key>
void keep_least(std::vector<Item>& kept, const std::vector<Item>& more, size_t most, Key key) {
  for (const Item& item : more) {
    const auto precedes = [&](const Item& a, const Item& b) { return key(a) < key(b); };
    kept.insert(std::upper_bound(kept.begin(), kept.end(), item, precedes), item);
    if (kept.size() > most) kept.pop_back();
  }
}

void add_class(ClassResults& sum, const ClassResults& more) {
  sum.label = more.label;
  sum.count += more.count;
  sum.top1 += more.top1;
  sum.top5 += more.top5;
  sum.predicted += more.predicted;
}

void add_errors(OutputErrors& sum, const OutputErrors& more) {
  sum.name = more.name;
  sum.count += more.count;
  sum.non_finite += more.non_finite;
  sum.max_abs = std::max(sum.max_abs, more.max_abs);
  sum.error_energy.merge(more.error_energy);
  sum.expected_energy.merge(more.expected_energy);
  sum.actual_energy.merge(more.actual_energy);
  sum.product.merge(more.product);
}

}  // namespace

void OutputErrors::add(const Difference& difference) {
  count += difference.count;
  non_finite += difference.non_finite;
  max_abs = std::max(max_abs, difference.max_abs);
  error_energy.add(difference.error_energy);
  expected_energy.add(difference.expected_energy);
  actual_energy.add(difference.actual_energy);
  product.add(difference.product);
}

Difference OutputErrors::difference() const {
  return {count,
          non_finite,
          max_abs,
          error_energy.total(),
          expected_energy.total(),
          actual_energy.total(),
          product.total()};
}

void MatchCounts::merge(const MatchCounts& other) {
  count += other.count;
  predicted += other.predicted;
  right += other.right;
}

double ReferenceAgreement::mean_cosine() const {
  return files == 0 ? NAN : cosine_sum.total() / files;
}

void ReferenceAgreement::merge(const ReferenceAgreement& other) {
  files += other.files;
  cosine_sum.merge(other.cosine_sum);
  least_cosine = std::min(least_cosine, other.least_cosine);
  rows += other.rows;
  same_rows += other.same_rows;
  padded_values += other.padded_values;
}

std::string EvaluationResults::label(int64_t index) const {
  if (const auto found = labels.find(index); found != labels.end()) return found->second;
  const auto found = classes.find(index);
  return found == classes.end() ? std::to_string(index) : found->second.label;
}

void EvaluationResults::name_confused_classes(const Labels& names) {
  for (const auto& [pair, count] : confusion) {
    for (const int64_t index : {pair.first, pair.second}) labels[index] = names.name(index);
  }
}

bool EvaluationResults::has_truth() const {
  const auto has_objects = [](const auto& entry) { return entry.second.truths[0] > 0; };
  return !classes.empty() || !confusion.empty() || std::ranges::any_of(outcomes, has_objects);
}

ClassResults EvaluationResults::all_classes() const {
  ClassResults sum;
  for (const auto& [index, each] : classes) add_class(sum, each);
  return sum;
}

void EvaluationResults::merge(const EvaluationResults& other) {
  scored += other.scored;
  skipped_count += other.skipped_count;
  for (const auto& [index, each] : other.classes) add_class(classes[index], each);
  for (const auto& [index, each] : other.outputs) add_errors(outputs[index], each);
  keep_least(worst_mistakes, other.worst_mistakes, kMistakesKept, [](const Mistake& each) {
    return std::pair(each.label_score - each.predicted_score, each.sample);
  });
  keep_least(skipped, other.skipped, kSkippedKept,
             [](const SkippedFile& each) { return each.sample; });
  keep_least(worst_cases, other.worst_cases, kWorstCasesKept,
             [](const WorstCase& each) { return std::pair(-each.error, each.sample); });
  latency_ms.merge(other.latency_ms);
  agreement.merge(other.agreement);
  for (const auto& [pair, count] : other.confusion) confusion[pair] += count;
  for (const auto& [index, each] : other.outcomes) outcomes[index].merge(each);
  for (const auto& [type, each] : other.entities) entities[type].merge(each);
  labels.insert(other.labels.begin(), other.labels.end());
}

Evaluation merge_evaluations(const std::vector<std::string>& paths, Observer& observer) {
  std::optional<Evaluation> whole;
  for (const std::string& path : paths) {
    const Evaluation part = load_evaluation(path);
    if (part.results.done() != part.total) {
      reject("{} is unfinished: it has {} of {} files", path, part.results.done(), part.total);
    }
    if (!whole) whole = {part.model, part.data, part.fingerprint, part.shard_count};
    if (part.fingerprint != whole->fingerprint || part.shard_count != whole->shard_count) {
      reject("{} and {} differ in model, data set, settings or number of shards", paths[0], path);
    }
    for (const int64_t shard : part.shards) {
      if (!whole->shards.insert(shard).second) reject("{} has shard {} again", path, shard);
    }
    whole->total += part.total;
    whole->results.merge(part.results);
    if (whole->task == Task::kUnknown) whole->task = part.task;
    if (!whole->data_total) whole->data_total = part.data_total;
    if (whole->decoding.empty()) whole->decoding = part.decoding;
    whole->preprocessing.insert(part.preprocessing.begin(), part.preprocessing.end());
  }
  if (std::cmp_less(whole->shards.size(), whole->shard_count)) {
    observer.note(
        fmt::format("these are only {} of {} shards", whole->shards.size(), whole->shard_count));
  } else {
    whole->shard_count = 1;
    whole->shards = {1};
  }
  return std::move(whole).value();
}

}  // namespace keel::tools
