#include <algorithm>
#include <cmath>

#include "src/cli/base/files.h"
#include "src/cli/base/json.h"
#include "src/cli/base/text.h"
#include "src/cli/commands/commands.h"
#include "src/cli/session/inputs.h"
#include "src/cli/session/names.h"
#include "src/cli/tensors/npy.h"
#include "src/cli/tensors/numbers.h"

namespace keel::cli {
namespace {

constexpr size_t kValuesShown = 10;

// An output of the model, or a tensor that --tensor asks for.
struct Result {
  std::string title;
  std::string file_name;
  keel_tensor_info info;
  TensorView tensor;
};

struct Summary {
  double min = NAN;
  double max = NAN;
  double mean = NAN;
  size_t nan_count = 0;
};

Summary summarize(const std::vector<double>& values) {
  Summary summary;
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

std::vector<Result> collect_results(const Runner& runner, size_t extra_count) {
  std::vector<Result> results;
  for (size_t i = 0; i < runner.output_count(); ++i) {
    const keel_tensor_info info = runner.output_info(i);
    const bool is_extra = i + extra_count >= runner.output_count();
    results.push_back({is_extra ? "tensor " + format_id(info.id) : fmt::format("output {}", i),
                       is_extra ? fmt::format("tensor_{}_{}.npy", info.id.subgraph, info.id.index)
                                : fmt::format("output_{}.npy", i),
                       info, runner.output(i)});
  }
  return results;
}

std::string format_element(const Result& result, const std::vector<double>& values, size_t index) {
  const TensorView& tensor = result.tensor;
  if (tensor.type() == KEEL_STRING) {
    const keel_string text = tensor.values<keel_string>()[index];
    return fmt::format("\"{}\"", shortened(printable({text.data, text.size}), 60));
  }
  if (is_complex(tensor.type())) {
    return fmt::format("{:.6g}{:+.6g}i", values[2 * index], values[2 * index + 1]);
  }
  if (!is_quantized(result.info)) {
    if (tensor.type() == KEEL_INT64) return std::to_string(tensor.values<int64_t>()[index]);
    if (tensor.type() == KEEL_UINT64) return std::to_string(tensor.values<uint64_t>()[index]);
    if (is_integer(tensor.type())) return fmt::format("{:.0f}", values[index]);
  }
  return fmt::format("{:.6g}", values[index]);
}

void print_result(const Result& result) {
  fmt::print("{}  {}  {}{}\n", result.title, printable(result.info.name),
             describe_tensor(result.tensor), is_quantized(result.info) ? "  (dequantized)" : "");
  const std::vector<double> values = real_values(result.tensor, result.info);
  const bool has_elements = result.tensor.type() == KEEL_STRING || !values.empty();
  const size_t count = has_elements ? element_count(result.tensor.shape()) : 0;
  std::vector<std::string> shown;
  for (size_t i = 0; i < std::min(count, kValuesShown); ++i) {
    shown.push_back(format_element(result, values, i));
  }
  if (count > kValuesShown) shown.emplace_back("...");
  fmt::print("  [{}]\n", join(shown, ", "));
  if (count <= kValuesShown || values.size() != count) return;
  const Summary summary = summarize(values);
  fmt::print("  min {:.6g}, max {:.6g}, mean {:.6g}{}\n", summary.min, summary.max, summary.mean,
             summary.nan_count == 0 ? "" : ", " + counted(summary.nan_count, "NaN"));
}

Json to_json(const Result& result) {
  const Summary summary = summarize(real_values(result.tensor, result.info));
  return Json::object({{"name", result.info.name},
                       {"subgraph", result.info.id.subgraph},
                       {"index", result.info.id.index},
                       {"type", keel_type_name(result.tensor.type())},
                       {"shape", Json::array(result.tensor.shape())},
                       {"min", summary.min},
                       {"max", summary.max},
                       {"mean", summary.mean},
                       {"nan_count", summary.nan_count}});
}

ExitStatus run(const Arguments& arguments) {
  const Model model = open_model(arguments);
  std::vector<keel_id> extras;
  for (const std::string& spelling : arguments.all("--tensor")) {
    extras.push_back(find_tensor(model, spelling, selected_subgraph(model, arguments)));
  }
  Session session(model, arguments, extras);
  set_inputs(session.runner(), load_inputs(session, arguments, MissingInput::kReject));
  const bool saves = arguments.has("--output-dir");
  const std::string folder = arguments.text("--output-dir");
  if (saves) make_folder(folder);
  session.run();

  const std::vector<Result> results = collect_results(session.runner(), extras.size());
  const bool as_json = arguments.flag("--json");
  for (const Result& result : results) {
    if (saves) write_file(folder + "/" + result.file_name, encode_npy(result.tensor));
    if (!saves && !as_json) print_result(result);
  }
  if (as_json) {
    const auto describe = [](const Result& result) { return to_json(result); };
    Json::object({{"outputs", Json::array(results, describe)}}).print();
  }
  return kSuccess;
}

}  // namespace

Command run_command() {
  return {"run",
          "Run a model once, and print or save its outputs",
          "  keel run model.tflite --input x.npy\n"
          "  keel run model.tflite --input ids=ids.npy --input mask=mask.npy --output-dir out\n"
          "  keel run model.tflite --input x.npy --tensor block_3/Relu --tensor 17",
          {{"Options",
            {kModelArgument,
             {"--output-dir,-o", "DIR", "Write DIR/output_<i>.npy, and print no summary"},
             {"--tensor", "NAME|INDEX",
              "Also give this intermediate tensor. It is saved as\n"
              "DIR/tensor_<subgraph>_<index>.npy",
              true},
             kJsonOption}},
           input_options(),
           runner_options()},
          run};
}

}  // namespace keel::cli
