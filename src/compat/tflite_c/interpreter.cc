#include <algorithm>
#include <utility>

#include "keel/container.h"
#include "src/compat/tflite_c/handles.h"

using keel::tflite::check;
using keel::tflite::element;
using keel::tflite::SubgraphRunner;

namespace {

TfLiteTensor* tensor_at(const std::vector<SubgraphRunner::Port>& ports, int32_t index) {
  const SubgraphRunner::Port* port = element(ports, index);
  return port != nullptr ? port->tensor : nullptr;
}

// Asks the primary subgraph, which may turn out not to run.
template <typename Result, typename Question>
Result ask_main(const TfLiteInterpreter* interpreter, Result answer, Question question) {
  interpreter->options.reporter.guard([&] { answer = question(interpreter->main()); });
  return answer;
}

int32_t index_at(const int32_t* tensors, size_t count, int32_t index) {
  return index >= 0 && std::cmp_less(index, count) ? tensors[index] : -1;
}

}  // namespace

TfLiteInterpreter::TfLiteInterpreter(const TfLiteModel& source,
                                     const TfLiteInterpreterOptions& chosen)
    : file(source.handle), model(file), options(chosen) {
  const keel_model_info info = keel::tflite::describe(file.get());
  std::vector<keel_custom_operator> entries;
  for (auto& each : select_registrations(file.get(), options.custom_operators)) {
    entries.push_back(
        custom_operators.emplace_back(std::move(each), file.get(), threads()).entry());
  }
  if (!entries.empty()) {
    keel_model_options with_operators = KEEL_INIT(keel_model_options);
    with_operators.custom_operators = entries.data();
    with_operators.custom_operator_count = entries.size();
    keel_model* opened = nullptr;
    check(keel_model_reopen(file.get(), &with_operators, &opened));
    model.reset(opened, keel_model_release);
  }
  for (size_t i = 0; i < info.signature_count; ++i) {
    signatures.push_back(KEEL_INIT(keel_signature_info));
    check(keel_model_signature(model.get(), i, &signatures.back()));
  }
  check(keel_model_subgraph(model.get(), 0, &main_info));
  keel_workspace* created = nullptr;
  check(keel_workspace_create(&created));
  workspace.reset(created, keel_workspace_release);
  // A primary subgraph that cannot run must not keep the signatures of others from running.
  if (std::ranges::all_of(signatures, [](const auto& each) { return each.subgraph == 0; })) main();
}

keel::tflite::SubgraphRunner& TfLiteInterpreter::subgraph(int32_t index, const char* key) const {
  keel_runner_options wanted = KEEL_INIT(keel_runner_options);
  wanted.signature = key;
  wanted.threads = threads();
  wanted.workspace = workspace.get();
  wanted.share_state_with = subgraphs.empty() ? nullptr : subgraphs.begin()->second.runner();
  return subgraphs.try_emplace(index, model.get(), index, wanted).first->second;
}

TfLiteInterpreter* TfLiteInterpreterCreate(const TfLiteModel* model,
                                           const TfLiteInterpreterOptions* options) {
  const TfLiteInterpreterOptions chosen =
      options != nullptr ? *options : TfLiteInterpreterOptions{};
  TfLiteInterpreter* interpreter = nullptr;
  chosen.reporter.guard([&] {
    keel::tflite::require(model != nullptr, "the model is null");
    interpreter = new TfLiteInterpreter(*model, chosen);
  });
  return interpreter;
}

void TfLiteInterpreterDelete(TfLiteInterpreter* interpreter) { delete interpreter; }

int32_t TfLiteInterpreterGetInputTensorCount(const TfLiteInterpreter* interpreter) {
  return static_cast<int32_t>(interpreter->main_info.input_count);
}

TfLiteTensor* TfLiteInterpreterGetInputTensor(const TfLiteInterpreter* interpreter, int32_t index) {
  return ask_main<TfLiteTensor*>(
      interpreter, nullptr, [&](SubgraphRunner& main) { return tensor_at(main.inputs(), index); });
}

int32_t TfLiteInterpreterGetOutputTensorCount(const TfLiteInterpreter* interpreter) {
  return static_cast<int32_t>(interpreter->main_info.output_count);
}

const TfLiteTensor* TfLiteInterpreterGetOutputTensor(const TfLiteInterpreter* interpreter,
                                                     int32_t index) {
  return ask_main<TfLiteTensor*>(
      interpreter, nullptr, [&](SubgraphRunner& main) { return tensor_at(main.outputs(), index); });
}

TfLiteTensor* TfLiteInterpreterGetTensor(const TfLiteInterpreter* interpreter, int index) {
  if (index < 0 || std::cmp_greater_equal(index, interpreter->main_info.tensor_count))
    return nullptr;
  return ask_main<TfLiteTensor*>(interpreter, nullptr,
                                 [&](SubgraphRunner& main) { return &main.tensor(index); });
}

int32_t TfLiteInterpreterGetVariableTensorCount(const TfLiteInterpreter* interpreter) {
  return ask_main(interpreter, 0, [](SubgraphRunner& main) {
    return static_cast<int32_t>(main.variable_indices().size());
  });
}

TfLiteTensor* TfLiteInterpreterGetVariableTensor(const TfLiteInterpreter* interpreter,
                                                 int32_t index) {
  return ask_main<TfLiteTensor*>(interpreter, nullptr, [&](SubgraphRunner& main) {
    const int32_t* found = element(main.variable_indices(), index);
    return found != nullptr ? &main.tensor(*found) : nullptr;
  });
}

int32_t TfLiteInterpreterGetInputTensorIndex(const TfLiteInterpreter* interpreter, int32_t index) {
  return index_at(interpreter->main_info.inputs, interpreter->main_info.input_count, index);
}

int32_t TfLiteInterpreterGetOutputTensorIndex(const TfLiteInterpreter* interpreter, int32_t index) {
  return index_at(interpreter->main_info.outputs, interpreter->main_info.output_count, index);
}

const int* TfLiteInterpreterInputTensorIndices(const TfLiteInterpreter* interpreter) {
  return interpreter->main_info.inputs;
}

const int* TfLiteInterpreterOutputTensorIndices(const TfLiteInterpreter* interpreter) {
  return interpreter->main_info.outputs;
}

TfLiteStatus TfLiteInterpreterResizeInputTensor(TfLiteInterpreter* interpreter, int32_t index,
                                                const int* sizes, int32_t rank) {
  return interpreter->options.reporter.guard([&] {
    interpreter->main().resize(tensor_at(interpreter->main().inputs(), index), sizes, rank);
  });
}

TfLiteStatus TfLiteInterpreterAllocateTensors(TfLiteInterpreter* interpreter) {
  return interpreter->options.reporter.guard([&] { interpreter->main().allocate(); });
}

TfLiteStatus TfLiteInterpreterInvoke(TfLiteInterpreter* interpreter) {
  return interpreter->options.reporter.guard(
      [&] { interpreter->main().invoke(interpreter->is_cancelled); });
}

TfLiteStatus TfLiteInterpreterCancel(const TfLiteInterpreter* interpreter) {
  if (!interpreter->options.can_cancel) return kTfLiteError;
  interpreter->is_cancelled = true;
  return kTfLiteOk;
}

TfLiteStatus TfLiteInterpreterResetVariableTensors(TfLiteInterpreter* interpreter) {
  return interpreter->options.reporter.guard([&] {
    // They all share one state.
    if (!interpreter->subgraphs.empty())
      check(keel_runner_reset(interpreter->subgraphs.begin()->second.runner()));
    for (auto& [index, subgraph] : interpreter->subgraphs) subgraph.fetch_variables();
  });
}

int32_t TfLiteInterpreterGetSignatureCount(const TfLiteInterpreter* interpreter) {
  return static_cast<int32_t>(interpreter->signatures.size());
}

const char* TfLiteInterpreterGetSignatureKey(const TfLiteInterpreter* interpreter, int32_t index) {
  const keel_signature_info* signature = element(interpreter->signatures, index);
  return signature != nullptr ? signature->key : nullptr;
}
