#include "src/tools/check/probe.h"
#include "src/cli/commands/commands.h"

namespace keel::cli {
namespace {

ExitStatus probe(const Arguments& arguments) {
  const std::string& state_dir = arguments.required("--state-dir");
  arguments.required("COMMAND");
  const ProbeOptions options{.session = session_options(arguments),
                             .inputs = input_options(arguments),
                             .command = arguments.all("COMMAND"),
                             .start_up_seconds = arguments.number("--start-up", 2),
                             .state_dir = state_dir,
                             .device = arguments.text("--device"),
                             .driver = arguments.text_if_given("--driver"),
                             .child_memory_limit = arguments.byte_count("--max-memory"),
                             .compile_timeout_seconds = arguments.number("--timeout", 0),
                             .tolerance = arguments.number("--tolerance", 0),
                             .retries = static_cast<uint64_t>(arguments.integer("--retries", 0))};
  const ProbeReport report = tools::probe(options, console());
  print(arguments.flag("--json") ? to_json(report).indented() : to_text(report));
  return kSuccess;
}

}  // namespace

Command probe_command() {
  return {
      "probe",
      "Try an accelerator in a child process, and remember whether to use it",
      "  keel probe model.tflite --state-dir state -- python3 litert_gpu.py\n"
      "  keel probe model.tflite --state-dir state --timeout 20 --max-memory 2G --json -- ./gpu",
      {{"Options",
        {kModelArgument,
         {"COMMAND", nullptr, "After --. It is called with MODEL INPUT_DIR OUTPUT_DIR", true},
         {"--state-dir", "DIR", "Where verdicts are remembered"},
         {"--device", "TEXT", "Names the device; another one is tried afresh"},
         {"--driver", "TEXT", "Names the driver and its version (default: the command)"},
         {"--timeout", "SECONDS", "The command's time budget (default: 60)"},
         {"--max-memory", "SIZE", "The memory budget of its processes, such as 2G"},
         {"--tolerance", "X", "The relative error that counts as agreement (default: 0.01)"},
         {"--start-up", "SECONDS",
          "Time allowed for starting and compiling, if the command\n"
          "writes no timing.json (default: 2)"},
         {"--retries", "N", "Further attempts after a crash, a timeout or a lack of memory"},
         {"--signature", "KEY", "The signature that the command runs (default: subgraph 0)"},
         kSectionOption,
         {"--threads", "N", "Threads for the CPU (default: big cores, up to four)"},
         kJsonOption}},
       input_flags(),
       media_flags()},
      probe};
}

}  // namespace keel::cli
