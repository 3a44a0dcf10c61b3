#include <cmath>

#include "src/tools/common/names.h"
#include "src/tools/common/table.h"
#include "src/tools/common/text.h"
#include "src/tools/compare/comparison.h"

namespace keel::tools {
namespace {

Json describe(const ComparedTensor& tensor) {
  Json entry = Json::object({{"name", tensor.name},
                             {"first_type", tensor.first_type},
                             {"second_type", tensor.second_type},
                             {"equal", !tensor.differs()},
                             {"nan_in_first", tensor.is_nan_in_first},
                             {"nan_in_second", tensor.is_nan_in_second}});
  if (!tensor.producer_type.empty()) {
    entry.set("operator", Json::object({{"subgraph", tensor.producer.subgraph},
                                        {"index", tensor.producer.index},
                                        {"type", tensor.producer_type}}));
    entry.set("loss_db", tensor.loss_db);
  }
  if (tensor.difference) add_to_json(*tensor.difference, entry);
  return entry;
}

void write_tensors(std::string& text, std::span<const ComparedTensor> tensors, double least_snr_db,
                   std::string_view title, bool shows_loss = false) {
  std::vector<std::string> headings = {">max error", ">SNR", ">cosine", "",
                                       "operator",   "type", "tensor"};
  if (shows_loss) headings.insert(headings.begin(), ">loss");
  TextTable table(headings);
  for (const ComparedTensor& tensor : tensors) {
    std::vector<std::string> cells = tensor.difference
                                         ? to_cells(*tensor.difference)
                                         : std::vector<std::string>{"other size", "", ""};
    cells.emplace_back(tensor.has_nan() ? "NaN" : tensor.parts(least_snr_db) ? "!" : "");
    cells.push_back(tensor.producer_type.empty()
                        ? ""
                        : format_id(tensor.producer) + " " + tensor.producer_type);
    cells.push_back(tensor.first_type +
                    (tensor.first_type == tensor.second_type ? "" : " / " + tensor.second_type));
    cells.push_back(shortened(printable(tensor.name), 48));
    if (shows_loss) {
      cells.insert(cells.begin(), std::isfinite(tensor.loss_db)
                                      ? fmt::format("{:.1f} dB", tensor.loss_db)
                                      : "all");
    }
    table.add(std::move(cells));
  }
  text += table.render(title);
}

void write_verdict(std::string& text, const Comparison& comparison) {
  const auto place = [](const std::optional<ComparedTensor>& tensor) {
    return printable(fmt::format("operator {} ({}), tensor '{}'", format_id(tensor->producer),
                                 tensor->producer_type, tensor->name));
  };
  if (comparison.tensors.empty())
    text += "No intermediate tensors match, by position or by name.\n";
  if (comparison.first_difference)
    text += fmt::format("They first differ at {}.\n", place(comparison.first_difference));
  if (comparison.first_divergence) {
    text += fmt::format("They part (under {} dB) at {}.\n", comparison.least_snr_db,
                        place(comparison.first_divergence));
  } else if (!comparison.do_outputs_agree) {
    text +=
        "The outputs part, but no kept tensor does. Keeping tensors prevents fusions, so try "
        "--disable on those.\n";
  }
  if (const auto& nan = comparison.first_nan) {
    text += fmt::format("A NaN first appears at {}, in {}.\n", place(nan),
                        !nan->is_nan_in_second ? "the first"
                        : nan->is_nan_in_first ? "both"
                                               : "the second");
  }
  if (comparison.agrees())
    text += fmt::format("They agree to {} dB or better.\n", comparison.least_snr_db);
}

}  // namespace

std::string to_text(const Comparison& comparison, ComparisonDetail detail) {
  std::string text = printable(comparison.answers.summary) + "\n";
  write_verdict(text, comparison);
  if (detail != ComparisonDetail::kOutputs) {
    write_tensors(text, comparison.worst_layers, comparison.least_snr_db,
                  "The layers that add the most error; --all lists every tensor",
                  /*shows_loss=*/true);
  }
  write_tensors(text, comparison.outputs, comparison.least_snr_db, "Outputs");
  if (detail == ComparisonDetail::kAllTensors) {
    write_tensors(text, comparison.tensors, comparison.least_snr_db,
                  "Tensors, in the order of their operators");
  }
  return text;
}

Json to_json(const Comparison& comparison) {
  const auto if_any = [](const std::optional<ComparedTensor>& tensor) {
    return tensor ? describe(*tensor) : Json();
  };
  const AnswerChange& answers = comparison.answers;
  return Json::object({{"task", task_name(answers.task)},
                       {"answers_changed", answers.has_changed},
                       {"summary", answers.summary},
                       {"agree", comparison.agrees()},
                       {"min_snr_db", comparison.least_snr_db},
                       {"first_difference", if_any(comparison.first_difference)},
                       {"first_divergence", if_any(comparison.first_divergence)},
                       {"first_nan", if_any(comparison.first_nan)},
                       {"worst_layers", Json::array(comparison.worst_layers, describe)},
                       {"outputs", Json::array(comparison.outputs, describe)},
                       {"tensors", Json::array(comparison.tensors, describe)}});
}

}  // namespace keel::tools
