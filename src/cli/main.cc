#include <exception>
#include <new>

#include "base/platform/process.h"
#include "src/cli/command_line.h"
#include "src/cli/commands/commands.h"
#include "src/tools/common/text.h"
#include "src/tools/io/files.h"
#include "src/tools/report/trace.h"

namespace keel::cli {
namespace {

ExitStatus exit_status_of(keel_status status) {
  switch (status) {
    case KEEL_INVALID_ARGUMENT:
    case KEEL_IO_ERROR: return kWrongUsage;
    case KEEL_INVALID_MODEL:
    case KEEL_UNSUPPORTED: return kBadModel;
    default: return kFailure;
  }
}

ExitStatus report(std::string_view message, ExitStatus status) {
  print_aside(fmt::format("keel: {}\n", printable_lines(message)));
  return status;
}

// Runs the command, and writes the trace that its flags ask for, even if the command fails.
ExitStatus with_tracing(const Arguments& arguments, ExitStatus (*command)(const Arguments&)) {
  const bool prints_tree = arguments.flag("--trace-tree");
  if (!arguments.has("--trace") && !prints_tree) return command(arguments);
  std::optional<FileStream> file;
  if (arguments.has("--trace")) file.emplace(arguments.text("--trace"), "wb");
  TraceCollector collector(arguments.integer("--trace-runs", 3));
  const auto write = [&] {
    if (file) file->write(to_chrome_json(collector.trace()));
    if (prints_tree) print_aside(to_tree(collector.trace()));
  };
  ExitStatus status = kFailure;
  try {
    status = command(arguments);
  } catch (...) {
    write();
    throw;
  }
  write();
  return status;
}

ExitStatus run_command_line(int argc, char** argv) {
  const std::vector<Command> commands = all_commands();
  const Invocation invocation = parse_command_line(commands, argc, argv);
  if (invocation.command == nullptr) return kSuccess;
  if (invocation.arguments.has("--instruction-set")) {
    limit_instruction_set(invocation.arguments.text("--instruction-set"));
  }
  return with_tracing(invocation.arguments, invocation.command->run);
}

ExitStatus run_program(int argc, char** argv) {
  try {
    const ExitStatus status = run_command_line(argc, argv);
    print("");  // The help is written by other means.
    return status;
  } catch (const Error& error) {
    return report(error.what(), exit_status_of(error.status()));
  } catch (const std::bad_alloc&) {
    return report("out of memory", kFailure);
  } catch (const std::exception& error) {
    return report(error.what(), kFailure);
  }
}

}  // namespace
}  // namespace keel::cli

int main(int argc, char** argv) {
  keel::platform::prepare_standard_streams();
  keel::cli::handle_signals();
  return keel::cli::run_program(argc, argv);
}
