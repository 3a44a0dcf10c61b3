// The only file that includes CLI11, which is slow to compile.
#include "src/cli/command_line.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <span>

#include "src/cli/console.h"

namespace keel::cli {
namespace {

constexpr const char* kFooter = R"(Run 'keel COMMAND --help' for a command's options and examples.
The Python package adds 'chat' and 'perplexity', as in 'python -m keel chat --help'.

Exit status:
  0  success
  1  the run failed, or a comparison or budget was not met
  2  wrong usage, or an input that is missing, unreadable or does not fit the model
  3  the model is damaged, is no .tflite, or needs operators that are not available)";

std::string first_name(const Option& option) {
  const std::string names = option.names;
  return names.substr(0, names.find(','));
}

void add_option(CLI::App& parser, const char* title, const Option& option) {
  const bool is_positional = option.names[0] != '-';
  const std::string help = option.help;
  CLI::Option* added = is_positional || option.value != nullptr
                           ? parser.add_option(option.names, CLI::callback_t(), help)
                           : parser.add_flag(option.names, help);
  if (option.value != nullptr) added->type_name(option.value);
  if (is_positional && option.repeats) added->expected(1, -1)->allow_extra_args();
  // A later value overrides an earlier one, unless the command reads them all.
  if (!is_positional) added->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)->group(title);
}

// In CLI11's order, which is backwards. It would give "--name=" the next word for its value.
std::vector<std::string> words_of(int argc, char** argv) {
  std::vector<std::string> words;
  bool are_options = true;
  for (const std::string word : std::span(argv, argc).subspan(1)) {
    are_options = are_options && word != "--";
    const bool has_empty_value =
        are_options && word.starts_with("--") && word.find('=') == word.size() - 1;
    words.push_back(word.substr(0, word.size() - (has_empty_value ? 1 : 0)));
    if (has_empty_value) words.emplace_back();
  }
  return {words.rbegin(), words.rend()};
}

Arguments collect(const CLI::App& parser, const Command& command) {
  Arguments arguments;
  for (const OptionGroup& group : command.groups) {
    for (const Option& option : group.options) {
      arguments.set(first_name(option), parser.get_option(first_name(option))->results());
    }
  }
  return arguments;
}

}  // namespace

Invocation parse_command_line(const std::vector<Command>& commands, int argc, char** argv) {
  CLI::App program("Keel runs .tflite models on the CPU, and says where the time went.", "keel");
  program.set_version_flag("--version", std::string("keel ") + keel_version());
  program.require_subcommand(0, 1)->footer(kFooter);
  program.get_formatter()->label("SUBCOMMAND", "COMMAND");
  program.allow_windows_style_options(false);  // There too, /name is a path.
  for (const Command& command : commands) {
    CLI::App* parser = program.add_subcommand(command.name, command.summary);
    parser->group("Commands")->footer(std::string("Examples:\n") + command.examples);
    for (const OptionGroup& group : command.groups) {
      for (const Option& option : group.options) add_option(*parser, group.title, option);
    }
  }
  try {
    program.parse(words_of(argc, argv));
  } catch (const CLI::Success& request) {
    program.exit(request);
    return {};
  } catch (const CLI::ParseError& error) {
    const std::string_view word = argv[1];
    if (word == "chat" || word == "perplexity")
      reject("'{0}' needs Keel's Python package; run 'python -m keel {0}'", word);
    reject("{}; see --help", error.what());
  }
  for (const Command& command : commands) {
    const CLI::App& parser = *program.get_subcommand(command.name);
    if (parser.parsed()) return {&command, collect(parser, command)};
  }
  print_aside(program.help());
  reject("name a command");
}

}  // namespace keel::cli
