#include "src/tools/report/precision_tuning.h"

#include <map>

#include "src/tools/common/failure.h"
#include "src/tools/common/table.h"
#include "src/tools/common/text.h"
#include "src/tools/io/files.h"

namespace keel::tools {
namespace {

void add_samples_in(const std::string& folder, std::vector<std::string>& files) {
  for (const std::string& name : list_without_litter(folder).files) {
    if (has_input_extension(name)) files.push_back(join_paths(folder, name));
  }
}

// As in an evaluation, a folder may have one within it for each class.
std::vector<std::string> list_samples(const std::vector<std::string>& paths) {
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    if (!is_folder(path)) {
      files.push_back(path);
      continue;
    }
    const size_t before = files.size();
    add_samples_in(path, files);
    for (const std::string& name : list_without_litter(path).folders)
      add_samples_in(join_paths(path, name), files);
    if (files.size() == before) reject("the folder '{}' has no samples", printable(path));
  }
  return files;
}

// The inputs of one sample after those of another.
std::vector<Array> load_samples(Session& session, const InputOptions& inputs,
                                const std::vector<std::string>& files) {
  const InputLoader loader(session, inputs, /*takes_samples=*/true);
  Runner& runner = session.runner();
  std::vector<Array> arrays;
  for (const std::string& file : files) {
    loader.set_sample(runner, file);
    for (size_t i = 0; i < runner.input_count(); ++i) arrays.emplace_back(runner.input(i));
  }
  return arrays;
}

struct LayerListener {
  const Session& session;
  std::vector<PrecisionReport::Layer>& layers;

  static bool should_cancel(void* self) {
    return static_cast<LayerListener*>(self)->session.observer().should_stop();
  }
  static void add(void* self, const keel_layer_precision* layer) {
    auto& [session, layers] = *static_cast<LayerListener*>(self);
    layers.push_back({*layer, session.model().op(layer->id).type});
  }
};

}  // namespace

PrecisionReport tune_precision(const SessionOptions& options, const InputOptions& inputs,
                               const std::vector<std::string>& sample_paths, double max_error,
                               Observer& observer) {
  const std::vector<std::string> files = list_samples(sample_paths);
  Session session(open_model(options), options, observer);
  const std::vector<Array> arrays = load_samples(session, inputs, files);
  std::vector<keel_tensor> tensors;
  for (const Array& array : arrays) tensors.push_back(array.view().get());

  PrecisionReport report{max_error, files.size()};
  LayerListener listener{session, report.layers};
  const StoppableWork work(observer);
  report.result = session.runner().tune_precision({.max_error = max_error,
                                                   .samples = tensors.data(),
                                                   .sample_count = files.size(),
                                                   .timeout_seconds = options.timeout_seconds,
                                                   .report = LayerListener::add,
                                                   .should_cancel = LayerListener::should_cancel,
                                                   .user_data = &listener});
  return report;
}

std::string to_text(const PrecisionReport& report) {
  const keel_precision_tuning_result& result = report.result;
  if (result.layer_count == 0)
    return "The model has no large float32 layer, so it stays as it is.\n";
  if (result.reduced_layer_count == 0) {
    return fmt::format("Nothing within an error of {} is faster than full precision.\n",
                       report.max_error);
  }
  struct Share {
    size_t layers = 0;
    double flops = 0;
  };
  std::map<keel_precision, Share> shares;
  double all_flops = 0;
  for (const auto& [choice, type] : report.layers) {
    ++shares[choice.precision].layers;
    shares[choice.precision].flops += static_cast<double>(choice.flops);
    all_flops += static_cast<double>(choice.flops);
  }
  TextTable table({"precision", ">layers", ">arithmetic"});
  for (const auto& [precision, share] : shares) {
    table.add({precision_name(precision), std::to_string(share.layers),
               fmt::format("{:.0f}%", 100 * share.flops / all_flops)});
  }
  return fmt::format(
             "With --precision tuned, the model is {:.2f} times as fast.\n"
             "The largest error is {:.2g} on the {} that chose, and {:.2g} on the {} held back.\n",
             result.speedup, result.error,
             counted(report.sample_count - result.check_sample_count, "sample"), result.check_error,
             result.check_sample_count) +
         table.render("Layers");
}

Json to_json(const PrecisionReport& report) {
  const auto layer = [](const PrecisionReport::Layer& each) {
    return Json::object({{"subgraph", each.choice.id.subgraph},
                         {"index", each.choice.id.index},
                         {"type", each.type},
                         {"precision", precision_name(each.choice.precision)},
                         {"flops", each.choice.flops}});
  };
  return Json::object({{"max_error", report.max_error},
                       {"samples", report.sample_count},
                       {"check_samples", report.result.check_sample_count},
                       {"error", report.result.error},
                       {"check_error", report.result.check_error},
                       {"speedup", report.result.speedup},
                       {"layers", Json::array(report.layers, layer)}});
}

}  // namespace keel::tools
