#include "src/tools/report/outputs.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "src/tools/common/names.h"
#include "src/tools/common/text.h"
#include "src/tools/io/numbers.h"
#include "src/tools/session/metadata.h"

namespace keel::tools {
namespace {

constexpr size_t kValuesShown = 10;

struct ValueSummary {
  double min = NAN;
  double max = NAN;
  double mean = NAN;
  size_t nan_count = 0;
};

ValueSummary summarize(const std::vector<double>& values) {
  ValueSummary summary;
  double sum = 0;
  for (const double value : values) {
    summary.min = std::fmin(summary.min, value);
    summary.max = std::fmax(summary.max, value);
    summary.nan_count += std::isnan(value) ? 1 : 0;
    sum += std::isnan(value) ? 0 : value;
  }
  if (values.size() > summary.nan_count) summary.mean = sum / (values.size() - summary.nan_count);
  return summary;
}

std::string format_element(const OutputReport& output, const std::vector<double>& values,
                           size_t index) {
  const TensorView& tensor = output.tensor;
  if (tensor.type() == KEEL_STRING) {
    const keel_string text = tensor.values<keel_string>()[index];
    return fmt::format("\"{}\"", shortened(printable({text.data, text.size}), 60));
  }
  if (!output.value_labels.empty() && values[index] >= 0 &&
      values[index] < output.value_labels.size()) {
    return printable(output.value_labels[static_cast<size_t>(values[index])]);
  }
  if (is_complex(tensor.type())) {
    return fmt::format("{:.6g}{:+.6g}i", values[2 * index], values[2 * index + 1]);
  }
  if (!is_quantized(output.info)) {
    if (tensor.type() == KEEL_INT64) return std::to_string(tensor.values<int64_t>()[index]);
    if (tensor.type() == KEEL_UINT64) return std::to_string(tensor.values<uint64_t>()[index]);
    if (is_integer(tensor.type())) return fmt::format("{:.0f}", values[index]);
  }
  return fmt::format("{:.6g}", values[index]);
}

Json describe_ranking(const std::vector<RankedClass>& ranking) {
  return Json::array(ranking, [](const RankedClass& each) {
    return Json::object({{"index", each.index}, {"label", each.label}, {"score", each.score}});
  });
}

Json describe(const OutputReport& output) {
  const ValueSummary summary = summarize(real_values(output.tensor, output.info));
  return Json::object({{"name", output.info.name},
                       {"subgraph", output.info.id.subgraph},
                       {"index", output.info.id.index},
                       {"type", keel_type_name(output.tensor.type())},
                       {"shape", Json::array(output.tensor.shape())},
                       {"min", summary.min},
                       {"max", summary.max},
                       {"mean", summary.mean},
                       {"nan_count", summary.nan_count},
                       {"top", Json::array(output.top, describe_ranking)}});
}

}  // namespace

std::vector<OutputReport> collect_outputs(const Session& session, size_t extra_count) {
  const Runner& runner = session.runner();
  const auto metadata = output_metadata(session.model(), runner, session.observer());
  std::map<std::string, std::vector<std::string>> labels_in_file;
  std::vector<OutputReport> outputs;
  for (size_t i = 0; i < runner.output_count(); ++i) {
    const keel_tensor_info info = runner.output_info(i);
    const bool is_extra = i + extra_count >= runner.output_count();
    outputs.push_back({is_extra ? "tensor " + format_id(info.id) : fmt::format("output {}", i),
                       is_extra ? fmt::format("tensor_{}_{}.npy", info.id.subgraph, info.id.index)
                                : fmt::format("output_{}.npy", i),
                       info, runner.output(i)});
    if (is_extra) continue;
    const auto [entry, is_new] = labels_in_file.try_emplace(metadata[i].value_labels);
    if (is_new) entry->second = bundled_labels(session, entry->first);
    outputs.back().value_labels = entry->second;
  }
  return outputs;
}

void rank_classes(const Labels& labels, size_t count, size_t most_rows, OutputReport& output) {
  const std::vector<double> scores = real_values(output.tensor, output.info);
  const size_t classes = output.tensor.shape().empty() ? 1 : output.tensor.shape().back();
  if (is_complex(output.info.type) || scores.size() > most_rows * classes) return;
  for (size_t begin = 0; begin < scores.size(); begin += classes) {
    const auto row = std::span(scores).subspan(begin, classes);
    auto& ranked = output.top.emplace_back();
    for (const size_t index : top_classes(row, count)) {
      ranked.push_back({index, labels.name(index), row[index]});
    }
  }
}

std::string to_text(const OutputReport& output) {
  std::string text = fmt::format("{}  {}  {}{}\n", output.title, printable(output.info.name),
                                 describe_tensor(output.tensor),
                                 is_quantized(output.info) ? "  (dequantized)" : "");
  for (size_t row = 0; row < output.top.size(); ++row) {
    if (output.top.size() > 1) text += fmt::format("  row {}\n", row);
    for (const auto& [index, label, score] : output.top[row]) {
      text += fmt::format("  {:8.4f}  {:>5}  {}\n", score, index, printable(label));
    }
  }
  if (!output.top.empty()) return text;
  const std::vector<double> values = real_values(output.tensor, output.info);
  const bool has_elements = output.tensor.type() == KEEL_STRING || !values.empty();
  const size_t count = has_elements ? element_count(output.tensor.shape()) : 0;
  std::vector<std::string> shown;
  shown.reserve(kValuesShown + 1);
  for (size_t i = 0; i < std::min(count, kValuesShown); ++i) {
    shown.push_back(format_element(output, values, i));
  }
  if (count > kValuesShown) shown.emplace_back("...");
  text += fmt::format("  [{}]\n", join(shown, ", "));
  if (count <= kValuesShown || values.size() != count) return text;
  const ValueSummary summary = summarize(values);
  return text + fmt::format("  min {:.6g}, max {:.6g}, mean {:.6g}{}\n", summary.min, summary.max,
                            summary.mean,
                            summary.nan_count == 0 ? "" : ", " + counted(summary.nan_count, "NaN"));
}

Json to_json(const std::vector<OutputReport>& outputs) {
  return Json::object({{"outputs", Json::array(outputs, describe)}});
}

}  // namespace keel::tools
