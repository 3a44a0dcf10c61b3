#include "src/cli/commands/commands.h"
#include "src/tools/common/text.h"
#include "src/tools/generate/generation.h"
#include "src/tools/io/files.h"

namespace keel::cli {
namespace {

std::vector<int32_t> token_list(const Arguments& arguments, const char* flag) {
  std::vector<int32_t> tokens;
  const std::string list = arguments.text(flag);
  for (const std::string_view part : split(list, ',')) {
    const int64_t token = parse_integer(trimmed(part)).value_or(-1);
    if (token < 0 || token > INT32_MAX) {
      reject("{} takes token ids such as 1,2,3, not '{}'", flag, part);
    }
    tokens.push_back(static_cast<int32_t>(token));
  }
  return tokens;
}

OptionGroup generator_flags() {
  OptionGroup group = runner_flags();
  std::erase_if(group.options, [](const Option& option) {
    const std::string_view name = option.names;
    return name == "--signature" || name == "--skip-padding";
  });
  return group;
}

ExitStatus generate(const Arguments& arguments) {
  if (!arguments.has("--restore")) arguments.required("--tokens");
  const std::vector<int32_t> stops = token_list(arguments, "--stop");
  const GenerationRequest request{
      .session = session_options(arguments),
      .restore_path = arguments.text_if_given("--restore"),
      .prompt = token_list(arguments, "--tokens"),
      .generation = {.max_tokens = static_cast<size_t>(arguments.integer("--max-tokens", 0, 1)),
                     .temperature = arguments.number("--temperature", 0),
                     .top_k = static_cast<size_t>(arguments.integer("--top-k", 0)),
                     .top_p = arguments.number("--top-p", 0),
                     .seed = static_cast<uint64_t>(arguments.integer("--seed", 0, 0, INT64_MAX)),
                     .stop_tokens = stops.data(),
                     .stop_token_count = stops.size(),
                     .ignore_stop = arguments.flag("--ignore-stop"),
                     .log_probabilities = arguments.flag("--log-probabilities")},
      .saves_conversation = arguments.has("--save")};
  const Generation generation = tools::generate(request, console());
  print(arguments.flag("--json") ? to_json(generation).indented() : to_text(generation));
  if (arguments.has("--save")) write_file(arguments.text("--save"), generation.saved_conversation);
  if (generation.finish_reason == FinishReason::kCacheFull && arguments.has("--max-tokens")) {
    reject(
        "the cache is full after {}; shorten the prompt, or export the model with a longer cache",
        counted(generation.tokens.size(), "new token"));
  }
  return kSuccess;
}

}  // namespace

Command generate_command() {
  return {"generate",
          "Continue a list of token ids with a language model, and time it",
          "  keel generate model.litertlm --tokens 1,2,3 --max-tokens 16 --json\n"
          "  keel generate model.litertlm --tokens 1,2,3 --temperature 0.8 --top-p 0.9",
          {{"Options",
            {kModelArgument,
             {"--tokens", "ID,...", "The prompt. For text, the Python package has `keel chat`"},
             {"--max-tokens", "N", "The most to generate (default: as many as the cache holds)"},
             {"--stop", "ID,...", "Stop at these too, besides the model's own stop tokens"},
             {"--ignore-stop", nullptr, "Go on past stop tokens"},
             {"--log-probabilities", nullptr, "Give each new token's, by the model"},
             {"--restore", "FILE", "Continue a saved conversation"},
             {"--save", "FILE", "Save the conversation afterwards"},
             kJsonOption}},
           {"Sampling",
            {{"--temperature", "T", "0 takes the likeliest token (default)"},
             {"--top-k", "N", "Draw among this many of the likeliest"},
             {"--top-p", "SHARE", "Then among the fewest that have this share of the probability"},
             {"--seed", "N", "Seed for the draws (default: 0)"}}},
           generator_flags(),
           trace_flags()},
          generate};
}

}  // namespace keel::cli
