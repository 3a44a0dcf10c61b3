#include "src/cli/commands/commands.h"
#include "src/cli/task_flags.h"
#include "src/tools/compare/comparison.h"

namespace keel::cli {
namespace {

Arguments second_side(const Arguments& first) {
  Arguments second = first;
  bool differs = false;
  for (const auto& [from, to] : {std::pair("OTHER", "MODEL"),
                                 {"--other-kernels", "--kernels"},
                                 {"--other-disable", "--disable"},
                                 {"--other-precision", "--precision"},
                                 {"--other-threads", "--threads"}}) {
    if (!first.has(from)) continue;
    second.set(to, first.all(from));
    differs = true;
  }
  if (!differs) {
    console().note("comparing with the reference kernels");
    second.set("--kernels", {"reference"});
  }
  return second;
}

ExitStatus compare(const Arguments& arguments) {
  ComparisonOptions options{session_options(arguments), session_options(second_side(arguments)),
                            input_options(arguments)};
  options.task = task_options(arguments);
  if (arguments.has("--min-snr")) options.least_snr_db = arguments.number("--min-snr", 0, -1000);
  const Comparison comparison = compare_runs(options, console());
  const ComparisonDetail detail = arguments.flag("--summary") ? ComparisonDetail::kOutputs
                                  : arguments.flag("--all")   ? ComparisonDetail::kAllTensors
                                                              : ComparisonDetail::kWorstLayers;
  print(arguments.flag("--json") ? to_json(comparison).indented() : to_text(comparison, detail));
  return comparison.agrees() ? kSuccess : kFailure;
}

}  // namespace

Command compare_command() {
  return {"compare",
          "Find whether two models, or two settings, answer alike, and where they part",
          "  keel compare float.tflite int8.tflite --input cat.jpg\n"
          "  keel compare model.tflite                # against the reference kernels\n"
          "  keel compare model.tflite --other-disable xnnpack",
          {{"Options",
            {{"MODEL", nullptr, "The .tflite file whose values count as the expected ones"},
             {"OTHER", nullptr, "A second file (default: the same)"},
             {"--other-kernels", "KIND", "--kernels for the second run"},
             {"--other-disable", "NAME,...", "--disable for the second run", true},
             {"--other-precision", "KIND", "--precision for the second run"},
             {"--other-threads", "N", "--threads for the second run"},
             {"--min-snr", "DB",
              "Tensors part under this ratio of signal to error\n"
              "(default: 60, or 20 if a model is quantized)"},
             {"--all", nullptr, "List every intermediate tensor, and not only the worst few"},
             {"--summary", nullptr, "List no intermediate tensor"},
             kJsonOption}},
           input_flags(),
           media_flags(),
           task_flags(),
           runner_flags()},
          compare};
}

}  // namespace keel::cli
