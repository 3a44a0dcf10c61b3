#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "src/tools/common/table.h"
#include "src/tools/common/text.h"
#include "src/tools/eval/figures.h"
#include "src/tools/eval/results.h"

namespace keel::tools {
namespace {

template <typename Item>
std::span<const Item> first(const std::vector<Item>& items, size_t rows) {
  return std::span(items).first(std::min(rows, items.size()));
}

void write_summary(std::string& text, const Evaluation& evaluation, const Figures& figures) {
  const EvaluationResults& results = evaluation.results;
  text += fmt::format("{} on {}\n", printable(evaluation.model), printable(evaluation.data));
  if (std::cmp_less(evaluation.shards.size(), evaluation.shard_count)) {
    text +=
        fmt::format("  shards   {} of {}\n", join(evaluation.shards, ", "), evaluation.shard_count);
  }
  text += fmt::format("  files    {} scored, {} skipped\n", results.scored, results.skipped_count);
  if (const ClassResults all = results.all_classes(); all.count > 0) {
    text += fmt::format("  top-1    {:.2f}% ({} of {})\n", 100 * ratio(all.top1, all.count),
                        all.top1, all.count);
    text += fmt::format("  top-5    {:.2f}% ({} of {})\n", 100 * ratio(all.top5, all.count),
                        all.top5, all.count);
  }
  for (const Metric& metric : figures.metrics) {
    if (metric.meaning.empty() || std::isnan(metric.value)) continue;
    text += fmt::format("  {:<8} {:.2f}% ({})\n", metric.title, 100 * metric.value, metric.meaning);
  }
  if (const ReferenceAgreement& agreement = results.agreement; agreement.files > 0) {
    text += fmt::format("  cosine   {:.6f} with the references on average, and at least {:.6f}\n",
                        agreement.mean_cosine(), agreement.least_cosine);
  }
  text += fmt::format("  latency  {}\n", describe_latency(results.latency_ms.statistics()));
  if (results.has_nothing_to_score()) {
    text +=
        "\nThere is nothing to score against: the files have no classes, objects, masks, tags or\n"
        "references, so only latency was measured.\n";
  }
}

std::string title_of_weakest(const std::string& title, size_t rows, size_t count) {
  return count > rows ? fmt::format("The weakest {} of {} {}", rows, count, lower_case(title))
                      : title + ", weakest first";
}

void write_figures(std::string& text, Figures figures, size_t rows) {
  TextTable details({">value", "metric"});
  for (const Metric& metric : figures.metrics) {
    if (metric.meaning.empty() && !std::isnan(metric.value)) {
      details.add({format_percent(metric.value), metric.title});
    }
  }
  text += details.render("In detail");
  for (MetricTable& source : figures.tables) {
    std::vector<std::string> headings;
    for (const MetricColumn& column : source.columns)
      headings.push_back(fmt::format(">{}", column.title));
    headings.insert(headings.end(), {fmt::format(">{}", source.unit), "label"});
    TextTable table(headings);
    std::ranges::stable_sort(source.rows, {},
                             [](const MetricRow& row) { return std::fmax(row.values[0], 0); });
    for (const MetricRow& row : first(source.rows, rows)) {
      std::vector<std::string> cells;
      for (const double value : row.values)
        cells.push_back(std::isnan(value) ? "" : format_percent(value));
      cells.insert(cells.end(), {std::to_string(row.count), row.label});
      table.add(std::move(cells));
    }
    text += table.render(title_of_weakest(source.title, rows, source.rows.size()));
  }
}

void write_worst_cases(std::string& text, const EvaluationResults& results, size_t rows) {
  TextTable table({"what is wrong", "file"});
  for (const WorstCase& each : first(results.worst_cases, rows))
    table.add({each.summary, each.file});
  text += table.render("Worst cases");
}

void write_classes(std::string& text, const EvaluationResults& results, size_t rows) {
  std::vector<std::pair<double, int64_t>> order;
  for (const auto& [index, each] : results.classes) {
    if (each.count > 0) order.emplace_back(ratio(each.top1, each.count), index);
  }
  std::sort(order.begin(), order.end());
  TextTable table({">top-1", ">top-5", ">precision", ">files", ">class", "label"});
  for (const auto& [accuracy, index] : first(order, rows)) {
    const ClassResults& each = results.classes.at(index);
    table.add({format_percent(accuracy), format_percent(ratio(each.top5, each.count)),
               each.predicted > 0 ? format_percent(ratio(each.top1, each.predicted)) : "",
               std::to_string(each.count), std::to_string(index), each.label});
  }
  text += table.render(title_of_weakest("Classes", rows, order.size()));
}

void write_mistakes(std::string& text, const EvaluationResults& results, size_t rows) {
  const auto label = [&](int64_t index) {
    const auto found = results.classes.find(index);
    return found == results.classes.end() ? "" : shortened(printable(found->second.label), 30);
  };
  TextTable table({"taken for", ">score", "is", ">score", "file"});
  for (const Mistake& each : first(results.worst_mistakes, rows)) {
    table.add({label(each.predicted), fmt::format("{:.4g}", each.predicted_score),
               label(each.label), fmt::format("{:.4g}", each.label_score), each.file});
  }
  text += table.render("Worst mistakes");
}

void write_outputs(std::string& text, const EvaluationResults& results) {
  TextTable table({">max error", ">SNR", ">cosine", ">RMS error", "output"});
  for (const auto& [index, errors] : results.outputs) {
    const Difference difference = errors.difference();
    std::vector<std::string> cells = to_cells(difference);
    cells.push_back(fmt::format("{:.3g}", difference.rms()));
    cells.push_back(fmt::format("{} {}", index, errors.name));
    table.add(std::move(cells));
  }
  text += table.render(results.agreement.padded_values > 0
                           ? "Against the references, without padded positions"
                           : "Against the references");
}

}  // namespace

std::string to_text(const Evaluation& evaluation, size_t rows) {
  const EvaluationResults& results = evaluation.results;
  std::string text;
  Figures figures = figures_of(evaluation);
  write_summary(text, evaluation, figures);
  write_figures(text, std::move(figures), rows);
  write_classes(text, results, rows);
  write_mistakes(text, results, rows);
  if (results.classes.empty()) write_worst_cases(text, results, rows);
  write_outputs(text, results);
  TextTable skipped({"file", "why"});
  for (const SkippedFile& each : first(results.skipped, rows))
    skipped.add({each.file, each.reason});
  return text + skipped.render("Skipped");
}

}  // namespace keel::tools
