#include "src/tools/session/session.h"

#include <utility>

#include "src/tools/common/failure.h"
#include "src/tools/common/stopwatch.h"
#include "src/tools/common/text.h"

namespace keel::tools {
namespace {

Runner make_runner(const Model& model, const SessionOptions& options,
                   const std::vector<keel_id>& extra_outputs) {
  std::vector<keel_override> overrides;
  RunnerOptions chosen = runner_options(options, overrides);
  chosen.extra_outputs = extra_outputs.data();
  chosen.extra_output_count = extra_outputs.size();
  return Runner(model, chosen);
}

void note_precision(const SessionOptions& options, keel_precision in_effect, Observer& observer) {
  if (in_effect == options.precision) return;
  const char* asked = precision_name(options.precision);
  if (in_effect != KEEL_PRECISION_FULL) {
    observer.note_once(
        fmt::format("computing in {}, which the model's metadata allows; the optimization "
                    "declared-precision can be switched off",
                    precision_name(in_effect)));
  } else if (options.kernels == KEEL_KERNELS_REFERENCE) {
    observer.note_once(fmt::format("precision {} has no effect on the reference kernels", asked));
  } else if (options.precision == KEEL_PRECISION_TUNED) {
    observer.note_once(
        "computing in full precision, since no choice for this model is stored in --cache-dir; "
        "keel tune --max-error makes one");
  } else {
    observer.note_once(fmt::format(
        "precision {} has no effect on this CPU, which lacks instructions for it", asked));
  }
}

void note_padding(Runner& runner, Observer& observer) {
  const keel_padding_info padding = runner.padding();
  if (padding.state != KEEL_PADDING_SKIPPED)
    observer.note_once(fmt::format("padding is not skipped: {}", padding.reason));
}

}  // namespace

const char* precision_name(keel_precision precision) {
  switch (precision) {
    case KEEL_PRECISION_BFLOAT16: return "bfloat16";
    case KEEL_PRECISION_DYNAMIC_INT8: return "dynamic-int8";
    case KEEL_PRECISION_FLOAT16: return "float16";
    case KEEL_PRECISION_TUNED: return "tuned";
    default: return "full";
  }
}

Model open_model(const SessionOptions& options, bool allow_unavailable_operators) {
  ModelOptions opening{.allow_unavailable_operators = allow_unavailable_operators};
  opening.cache_dir = options.cache_dir ? options.cache_dir->c_str() : nullptr;
  opening.cache_budget_bytes = options.cache_budget_bytes;
  opening.section = options.section ? options.section->c_str() : nullptr;
  return Model(options.model_path, opening);
}

RunnerOptions runner_options(const SessionOptions& options, std::vector<keel_override>& overrides) {
  for (const auto& [shape_key, parameters] : options.overrides) {
    overrides.push_back({shape_key.c_str(), parameters.c_str()});
  }
  return {.signature = options.signature ? options.signature->c_str() : nullptr,
          .threads = options.threads,
          .kernels = options.kernels,
          .disabled_optimizations = options.disabled_optimizations.c_str(),
          .memory_limit = options.memory_limit,
          .precision = options.precision,
          .overrides = overrides.data(),
          .override_count = overrides.size(),
          .skip_padding = options.skip_padding ? options.skip_padding->c_str() : nullptr};
}

RunOptions run_options(const SessionOptions& options, Observer& observer) {
  return {.timeout_seconds = options.timeout_seconds,
          .should_cancel = [](void* self) { return static_cast<Observer*>(self)->should_stop(); },
          .user_data = &observer};
}

int32_t selected_subgraph(const Model& model, const SessionOptions& options) {
  if (!options.signature) return 0;
  std::vector<std::string_view> keys;
  for (size_t i = 0; i < model.info().signature_count; ++i) {
    const keel_signature_info signature = model.signature(i);
    if (*options.signature == signature.key) return signature.subgraph;
    keys.emplace_back(signature.key);
  }
  reject("the model has no signature '{}'; it has {}", *options.signature,
         keys.empty() ? "none" : printable(join(keys, ", ")));
}

Session::Session(Model model, SessionOptions options, Observer& observer,
                 const std::vector<keel_id>& extra_outputs)
    : options_(std::move(options)),
      observer_(&observer),
      model_(std::move(model)),
      runner_(make_runner(model_, options_, extra_outputs)) {
  note_precision(options_, runner_.precision(), observer);
}

double Session::run(bool profile) {
  double milliseconds = 0;
  {
    const StoppableWork work(*observer_);
    const Stopwatch stopwatch;
    RunOptions chosen = run_options(options_, *observer_);
    chosen.profile = profile;
    runner_.run(chosen);
    milliseconds = stopwatch.milliseconds();
  }
  observer_->throw_if_stopped();
  // Only now are the inputs' shapes final.
  if (options_.skip_padding && !std::exchange(has_run_, true)) note_padding(runner_, *observer_);
  return milliseconds;
}

}  // namespace keel::tools
