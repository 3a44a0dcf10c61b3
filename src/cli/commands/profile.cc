#include "src/cli/commands/commands.h"
#include "src/tools/io/files.h"
#include "src/tools/report/profile/output.h"
#include "src/tools/report/web/page.h"
#include "src/tools/session/bound_caches.h"

namespace keel::cli {
namespace {

ExitStatus profile(const Arguments& arguments) {
  const size_t rows = arguments.rows(kDefaultProfileRows);
  const SessionOptions running = session_options(arguments);
  const ProfileOptions options = profile_options(arguments);
  Session session(open_model(running), running, console());
  const BoundCaches caches(session, load_inputs(session, input_options(arguments)));
  caches.bind(session.runner());
  session.run();
  options.schedule.warm_up(session);
  const ProfileReport report = measure_profile(session, options);
  if (arguments.has("--csv")) write_file(arguments.text("--csv"), to_csv(report));
  if (arguments.has("--html"))
    write_file(arguments.text("--html"), render_page("profile", to_json(report)));
  print(arguments.flag("--json") ? to_json(report).indented() : to_text(report, rows));
  return kSuccess;
}

}  // namespace

Command profile_command() {
  return {"profile",
          "Show where a model's time goes, operator by operator",
          "  keel profile model.tflite --threads 1\n"
          "  keel profile model.tflite --html report.html --trace trace.json\n"
          "  keel profile model.tflite --json > before.json",
          {{"Options",
            {kModelArgument,
             kJsonOption,
             kHtmlOption,
             {"--csv", "FILE", "Also write a row for each step"},
             {"--top", "N", "Rows in each table; 0 for all (default: 15)"},
             {"--scope-depth", "N", "How many parts of a name make its scope (default: chosen)"},
             {"--quick", nullptr, "Measure neither the roofline nor what threads are worth"}}},
           schedule_flags(),
           input_flags(),
           media_flags(),
           runner_flags(),
           trace_flags()},
          profile};
}

}  // namespace keel::cli
