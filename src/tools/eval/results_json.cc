#include <algorithm>

#include "src/tools/common/failure.h"
#include "src/tools/eval/figures.h"
#include "src/tools/eval/results.h"
#include "src/tools/io/files.h"

namespace keel::tools {
namespace {

constexpr int64_t kVersion = 1;

bool has_own_format(Task task) {
  return finds_objects(task) || task == Task::kSegmentation || task == Task::kTokenClassification;
}

// A Keel that does not know a task then refuses its results, and does not merge them into nothing.
std::string format_of(Task task) {
  return has_own_format(task) ? fmt::format("keel-eval-{}", task_name(task)) : "keel-eval";
}

constexpr std::pair<std::string_view, ExactSum OutputErrors::*> kSums[] = {
    {"error_energy", &OutputErrors::error_energy},
    {"expected_energy", &OutputErrors::expected_energy},
    {"actual_energy", &OutputErrors::actual_energy},
    {"product", &OutputErrors::product}};

Json describe_class(const std::pair<const int64_t, ClassResults>& entry) {
  const auto& [index, each] = entry;
  return Json::object({{"index", index},
                       {"label", each.label},
                       {"count", each.count},
                       {"top1_count", each.top1},
                       {"top5_count", each.top5},
                       {"predicted_count", each.predicted}});
}

Json describe_mistake(const Mistake& each) {
  return Json::object({{"sample", each.sample},
                       {"file", each.file},
                       {"class", each.label},
                       {"class_score", each.label_score},
                       {"predicted", each.predicted},
                       {"predicted_score", each.predicted_score}});
}

Json describe_skipped(const SkippedFile& each) {
  return Json::object({{"sample", each.sample}, {"file", each.file}, {"reason", each.reason}});
}

Json describe_output(const std::pair<const int64_t, OutputErrors>& entry) {
  const auto& [index, errors] = entry;
  Json object = Json::object({{"index", index}, {"name", errors.name}, {"count", errors.count}});
  add_to_json(errors.difference(), object);
  Json sums = Json::object({});
  for (const auto& [key, sum] : kSums) sums.set(key, (errors.*sum).to_json());
  object.set("sums", std::move(sums));
  return object;
}

Json describe_overlay(const Answer& overlay, const EvaluationResults& results) {
  if (overlay.width == 0) return {};
  Json object = Json::object({{"width", overlay.width}, {"height", overlay.height}});
  if (!overlay.mask.classes.empty()) return std::move(object.set("mask", to_json(overlay.mask)));
  return std::move(
      object.set("detections", Json::array(overlay.objects, [&](const Detection& each) {
                   return to_json(each, results.label(static_cast<int64_t>(each.label)));
                 })));
}

Json describe_worst_cases(const EvaluationResults& results) {
  return Json::array(results.worst_cases, [&](const WorstCase& each) {
    return Json::object({{"sample", each.sample},
                         {"file", each.file},
                         {"path", each.path},
                         {"error", each.error},
                         {"summary", each.summary},
                         {"expected", describe_overlay(each.expected, results)},
                         {"predicted", describe_overlay(each.predicted, results)}});
  });
}

Json describe_agreement(const ReferenceAgreement& agreement) {
  return Json::object({{"files", agreement.files},
                       {"mean_cosine", agreement.mean_cosine()},
                       {"least_cosine", agreement.least_cosine},
                       {"rows", agreement.rows},
                       {"same_rows", agreement.same_rows},
                       {"padded_values", agreement.padded_values},
                       {"cosine_sum", agreement.cosine_sum.to_json()}});
}

Json describe_confusion(const Confusion::value_type& entry) {
  const auto& [pair, count] = entry;
  return Json::object({{"class", pair.first}, {"predicted", pair.second}, {"count", count}});
}

Json describe_rows(const MetricTable& table) {
  return Json::array(table.rows, [&](const MetricRow& row) {
    Json object = Json::object({});
    if (row.index) object.set("index", *row.index);
    object.set("label", row.label).set("count", row.count);
    for (size_t i = 0; i < row.values.size(); ++i) object.set(table.columns[i].key, row.values[i]);
    return object;
  });
}

// What the metrics of objects, pixels and tokens are worked out from.
void add_task_counts(const EvaluationResults& results, Json& document) {
  document.set("labels", Json::array(results.labels, [](const auto& entry) {
                 return Json::object({{"index", entry.first}, {"label", entry.second}});
               }));
  document.set("entity_counts", Json::array(results.entities, [](const auto& entry) {
                 const auto& [type, counts] = entry;
                 return Json::object({{"type", type},
                                      {"count", counts.count},
                                      {"predicted_count", counts.predicted},
                                      {"right_count", counts.right}});
               }));
  document.set("outcomes", Json::array(results.outcomes, [](const auto& entry) {
                 const auto& [index, outcomes] = entry;
                 return Json::object({{"index", index},
                                      {"truths", Json::array(outcomes.truths)},
                                      {"detections", pack_outcomes(outcomes.ranked())}});
               }));
}

// Bounded, so that adding the counts of any number of files cannot overflow.
int64_t as_count(JsonView value, std::string_view what) {
  const int64_t count = value.integer();
  if (count < 0 || count > int64_t{1} << 44) reject("'{}' cannot be {}", what, count);
  return count;
}

int64_t read_count(JsonView object, std::string_view key) { return as_count(object[key], key); }

// Older files lack some lists.
std::vector<JsonView> items_if_any(JsonView object, std::string_view key) {
  return object.has(key) ? object[key].items() : std::vector<JsonView>();
}

Answer read_overlay(JsonView stored) {
  const auto side = [&](std::string_view key) {
    return static_cast<int>(std::clamp<int64_t>(read_count(stored, key), 1, INT32_MAX));
  };
  Answer overlay{.width = side("width"), .height = side("height")};
  if (stored.has("mask")) overlay.mask = read_class_map(stored["mask"], kWorstCaseMaskSide);
  for (const JsonView each : items_if_any(stored, "detections")) {
    overlay.objects.push_back(read_detection(each));
  }
  return overlay;
}

WorstCase read_worst_case(JsonView stored) {
  WorstCase worst{read_count(stored, "sample"), stored["file"].text(), stored["path"].text(),
                  stored["error"].number(), stored["summary"].text()};
  if (stored.has("expected")) worst.expected = read_overlay(stored["expected"]);
  if (stored.has("predicted")) worst.predicted = read_overlay(stored["predicted"]);
  return worst;
}

ReferenceAgreement read_agreement(JsonView stored) {
  ReferenceAgreement agreement{.files = read_count(stored, "files"),
                               .least_cosine = stored["least_cosine"].number(),
                               .rows = read_count(stored, "rows"),
                               .same_rows = read_count(stored, "same_rows"),
                               .padded_values = read_count(stored, "padded_values")};
  agreement.cosine_sum.read(stored["cosine_sum"]);
  return agreement;
}

void read_task_counts(JsonView document, EvaluationResults& results) {
  for (const JsonView each : document["labels"].items()) {
    results.labels[read_count(each, "index")] = each["label"].text();
  }
  for (const JsonView each : document["entity_counts"].items()) {
    results.entities[each["type"].text()] = {read_count(each, "count"),
                                             read_count(each, "predicted_count"),
                                             read_count(each, "right_count")};
  }
  for (const JsonView each : document["outcomes"].items()) {
    ClassOutcomes& outcomes = results.outcomes[read_count(each, "index")];
    const std::vector<JsonView> truths = each["truths"].items();
    if (truths.size() != kObjectSizeCount) reject("'truths' has {} numbers", truths.size());
    for (size_t i = 0; i < truths.size(); ++i) outcomes.truths[i] = as_count(truths[i], "truths");
    outcomes.detections = unpack_outcomes(each["detections"].text());
  }
}

void read_classes(JsonView document, EvaluationResults& results) {
  for (const JsonView each : document["classes"].items()) {
    results.classes[read_count(each, "index")] = {
        each["label"].text(), read_count(each, "count"), read_count(each, "top1_count"),
        read_count(each, "top5_count"), read_count(each, "predicted_count")};
  }
}

EvaluationResults read_results(JsonView document, Task task) {
  EvaluationResults results{read_count(document, "scored"), read_count(document, "skipped_count")};
  has_own_format(task) ? read_task_counts(document, results) : read_classes(document, results);
  for (const JsonView each : items_if_any(document, "confusion")) {
    results.confusion[{read_count(each, "class"), read_count(each, "predicted")}] =
        read_count(each, "count");
  }
  for (const JsonView each : items_if_any(document, "worst_cases")) {
    results.worst_cases.push_back(read_worst_case(each));
  }
  if (document.has("references")) results.agreement = read_agreement(document["references"]);
  for (const JsonView each : document["worst_mistakes"].items()) {
    results.worst_mistakes.push_back({read_count(each, "sample"), each["file"].text(),
                                      read_count(each, "class"), read_count(each, "predicted"),
                                      each["class_score"].number(),
                                      each["predicted_score"].number()});
  }
  for (const JsonView each : document["skipped"].items()) {
    results.skipped.push_back(
        {read_count(each, "sample"), each["file"].text(), each["reason"].text()});
  }
  for (const JsonView each : document["outputs"].items()) {
    OutputErrors& errors = results.outputs[read_count(each, "index")];
    errors = {each["name"].text(), each["count"].integer(), read_count(each, "non_finite"),
              each["max_abs"].number()};
    for (const auto& [key, sum] : kSums) (errors.*sum).read(each["sums"][key]);
  }
  results.latency_ms.read(document["latency_histogram"]);
  return results;
}

}  // namespace

Json to_json(const Evaluation& evaluation) {
  const EvaluationResults& results = evaluation.results;
  const ClassResults all = results.all_classes();
  Json document = Json::object({{"format", format_of(evaluation.task)},
                                {"version", kVersion},
                                {"model", evaluation.model},
                                {"data", evaluation.data},
                                {"task", task_name(evaluation.task)},
                                {"fingerprint", evaluation.fingerprint},
                                {"shard_count", evaluation.shard_count},
                                {"shards", Json::array(evaluation.shards)},
                                {"data_total", evaluation.data_total},
                                {"total", evaluation.total},
                                {"scored", results.scored},
                                {"skipped_count", results.skipped_count},
                                {"nothing_to_score", results.has_nothing_to_score()},
                                {"top1", ratio(all.top1, all.count)},
                                {"top5", ratio(all.top5, all.count)}});
  const Figures figures = figures_of(evaluation);
  for (const Metric& metric : figures.metrics) document.set(metric.key, metric.value);
  document.set("latency_ms", to_json(results.latency_ms.statistics()))
      .set("decoding", evaluation.decoding)
      .set("preprocessing", Json::array(evaluation.preprocessing))
      .set("classes", Json::array(results.classes, describe_class));
  for (const MetricTable& table : figures.tables) document.set(table.key, describe_rows(table));
  document.set("worst_mistakes", Json::array(results.worst_mistakes, describe_mistake))
      .set("worst_cases", describe_worst_cases(results))
      .set("outputs", Json::array(results.outputs, describe_output))
      .set("references", results.agreement.files + results.agreement.padded_values > 0
                             ? describe_agreement(results.agreement)
                             : Json())
      .set("skipped", Json::array(results.skipped, describe_skipped))
      .set("confusion", Json::array(results.confusion, describe_confusion))
      .set("latency_histogram", results.latency_ms.to_json());
  if (has_own_format(evaluation.task)) add_task_counts(results, document);
  return document;
}

Evaluation parse_evaluation(std::string_view text) {
  const Json parsed = Json::parse(text);
  const JsonView document = parsed.view();
  const bool states_task = document.has("format") && document.has("task");
  const Task task = states_task ? parse_task(document["task"].text()) : Task::kUnknown;
  expect_format(document, format_of(task), kVersion);
  Evaluation evaluation{.model = document["model"].text(),
                        .data = document["data"].text(),
                        .fingerprint = document["fingerprint"].text(),
                        .shard_count = read_count(document, "shard_count"),
                        .total = read_count(document, "total"),
                        .results = read_results(document, task),
                        .task = task};
  if (!evaluation.results.classes.empty()) evaluation.task = Task::kClassification;
  for (const JsonView shard : document["shards"].items()) evaluation.shards.insert(shard.integer());
  if (document.has("data_total")) evaluation.data_total = read_count(document, "data_total");
  if (document.has("decoding")) evaluation.decoding = document["decoding"].text();
  for (const JsonView step : items_if_any(document, "preprocessing")) {
    evaluation.preprocessing.insert(step.text());
  }
  return evaluation;
}

Evaluation load_evaluation(const std::string& path) {
  const std::string text = read_file(path);
  return about(path, [&] { return parse_evaluation(text); });
}

}  // namespace keel::tools
