#include "src/cli/commands/commands.h"
#include "src/tools/report/precision_tuning.h"
#include "src/tools/report/tuning.h"

namespace keel::cli {
namespace {

ExitStatus tune_precision(const Arguments& arguments) {
  for (const char* flag : {"--precision", "--seconds-per-candidate", "--restart"}) {
    if (arguments.has(flag)) reject("--max-error chooses precisions, and takes no {}", flag);
  }
  if (!arguments.has("--samples")) {
    reject(
        "--max-error needs --samples: a folder of files, or several files, each of which has "
        "the inputs of one run");
  }
  const PrecisionReport report = tools::tune_precision(
      session_options(arguments), input_options(arguments, true), arguments.all("--samples"),
      arguments.number("--max-error", 0), console());
  print(arguments.flag("--json") ? to_json(report).indented() : to_text(report));
  return kSuccess;
}

ExitStatus tune(const Arguments& arguments) {
  arguments.required("--cache-dir");
  if (arguments.has("--override")) reject("tuning chooses the parameters, and takes no --override");
  if (arguments.has("--max-error")) return tune_precision(arguments);
  if (arguments.has("--samples")) reject("--samples is for --max-error");
  const TuningReport report = tools::tune(session_options(arguments), input_options(arguments),
                                          arguments.number("--seconds-per-candidate", 0),
                                          arguments.flag("--restart"), console());
  print(arguments.flag("--json") ? to_json(report).indented() : to_text(report));
  return kSuccess;
}

}  // namespace

Command tune_command() {
  return {"tune",
          "Find the fastest kernels for a model, or the precisions that an error allows",
          "  keel tune model.tflite --cache-dir cache --threads 2\n"
          "  keel bench model.tflite --cache-dir cache --threads 2",
          {{"Options",
            {kModelArgument,
             {"--seconds-per-candidate", "SECONDS", "The time for each candidate (default: 0.5)"},
             {"--restart", nullptr, "Measure again what earlier runs recorded"},
             kJsonOption}},
           {"Precision under a budget",
            {{"--max-error", "E",
              "Choose each layer's precision instead, for --precision tuned.\n"
              "No output may be off by more than this share of its norm"},
             {"--samples", "PATH",
              "A file with the inputs of one run, such as an .npz or a picture,\n"
              "or a folder of those. A third are held back to check the choice",
              true}}},
           input_flags(),
           media_flags(),
           runner_flags()},
          tune};
}

}  // namespace keel::cli
