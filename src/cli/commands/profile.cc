#include "src/cli/commands/commands.h"
#include "src/cli/profile/measure.h"
#include "src/cli/profile/output.h"
#include "src/cli/session/inputs.h"
#include "src/cli/session/schedule.h"

namespace keel::cli {
namespace {

ExitStatus profile(const Arguments& arguments) {
  const size_t rows = arguments.integer("--top", kDefaultProfileRows);
  Session session(open_model(arguments), arguments);
  set_inputs(session.runner(), load_inputs(session, arguments, MissingInput::kSeed));
  session.run();
  warm_up(session, arguments);
  const ProfileReport report = measure_profile(session, arguments);
  if (arguments.flag("--json")) {
    to_json(report).print();
  } else {
    print_profile(report, rows == 0 ? SIZE_MAX : rows);
  }
  return kSuccess;
}

}  // namespace

Command profile_command() {
  return {"profile",
          "Show where a model's time goes, operator by operator",
          "  keel profile model.tflite --threads 1\n"
          "  keel profile model.tflite --json > before.json",
          {{"Options",
            {kModelArgument,
             kJsonOption,
             {"--top", "N", "Rows in each table; 0 for all (default: 15)"},
             {"--scope-depth", "N", "How many parts of a name make its scope (default: chosen)"},
             {"--quick", nullptr, "Measure neither the roofline nor what threads are worth"}}},
           schedule_options(),
           input_options(),
           runner_options()},
          profile};
}

}  // namespace keel::cli
