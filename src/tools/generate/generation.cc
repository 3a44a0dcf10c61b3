#include "src/tools/generate/generation.h"

#include <algorithm>

#include "base/platform/process.h"
#include "src/tools/common/failure.h"
#include "src/tools/common/stopwatch.h"
#include "src/tools/common/text.h"
#include "src/tools/io/files.h"
#include "src/tools/io/size_limit.h"

namespace keel::tools {
namespace {

std::optional<double> per_second(size_t count, double milliseconds) {
  if (count == 0 || milliseconds <= 0) return std::nullopt;
  return static_cast<double>(count) * 1000 / milliseconds;
}

std::string describe_speed(const char* phase, size_t count, double milliseconds) {
  const std::optional<double> speed = per_second(count, milliseconds);
  if (!speed) return "";
  return fmt::format("{}: {} in {}, {:.1f} a second\n", phase, counted(count, "token"),
                     format_duration(milliseconds), *speed);
}

}  // namespace

Generation generate(const GenerationRequest& request, Observer& observer) {
  const Stopwatch stopwatch;
  std::vector<keel_override> overrides;
  Generator generator(open_model(request.session), runner_options(request.session, overrides));
  if (request.restore_path) {
    const SizeLimit limit{generator.info().max_saved_bytes, "a saved conversation of this model"};
    const std::string saved = read_file_within(*request.restore_path, limit);
    about(*request.restore_path, [&] { generator.restore(saved); });
  }
  generator.append(request.prompt);
  generator.prepare();

  const keel_generator_info before = generator.info();
  Generation result{.model = request.session.model_path,
                    .threads = before.threads,
                    .prefill_tokens = std::max<size_t>(before.token_count - before.cached_count, 1),
                    .load_milliseconds = stopwatch.milliseconds()};
  GenerationOptions options = request.generation;
  const size_t room = before.capacity - before.token_count;
  if (options.max_tokens == 0 || options.max_tokens > room) {
    options.max_tokens = room;
    result.finish_reason = FinishReason::kCacheFull;
  }
  const auto record = [&](const keel_generated_token& token) {
    const double elapsed = stopwatch.milliseconds() - result.load_milliseconds;
    if (result.tokens.empty()) result.prefill_milliseconds = elapsed;
    result.decode_milliseconds = elapsed - result.prefill_milliseconds;
    result.tokens.push_back(token.id);
    if (options.log_probabilities) result.log_probabilities.push_back(token.log_probability);
    if (token.is_stop && !options.ignore_stop) result.finish_reason = FinishReason::kStop;
    return true;
  };
  {
    const StoppableWork work(observer);
    generator.stream(options, record, run_options(request.session, observer));
  }
  observer.throw_if_stopped();
  result.peak_resident_bytes = platform::peak_resident_bytes();
  if (request.saves_conversation) result.saved_conversation = generator.save();
  return result;
}

std::string to_text(const Generation& generation) {
  std::string text = join(generation.tokens, ",") + "\n";
  if (!generation.log_probabilities.empty()) {
    text += fmt::format("Log-probabilities: {}\n", join(generation.log_probabilities, ","));
  }
  return text + fmt::format("Load: {}\n", format_duration(generation.load_milliseconds)) +
         describe_speed("Prefill", generation.prefill_tokens, generation.prefill_milliseconds) +
         describe_speed("Decode", generation.tokens.size() - 1, generation.decode_milliseconds);
}

Json to_json(const Generation& generation) {
  constexpr const char* kFinishReasons[] = {"stop", "max_tokens", "cache_full"};
  const auto& scores = generation.log_probabilities;
  return Json::object(
      {{"model", generation.model},
       {"threads", generation.threads},
       {"tokens", Json::array(generation.tokens)},
       {"log_probabilities", scores.empty() ? Json() : Json::array(scores)},
       {"finish_reason", kFinishReasons[static_cast<size_t>(generation.finish_reason)]},
       {"prefill_tokens", generation.prefill_tokens},
       {"prefill_tokens_per_s",
        per_second(generation.prefill_tokens, generation.prefill_milliseconds)},
       {"decode_tokens_per_s",
        per_second(generation.tokens.size() - 1, generation.decode_milliseconds)},
       {"load_ms", generation.load_milliseconds},
       {"prefill_ms", generation.prefill_milliseconds},
       {"peak_resident_bytes", generation.peak_resident_bytes}});
}

}  // namespace keel::tools
