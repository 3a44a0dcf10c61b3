// `profile` and `report`, which differ only in where the profile comes from.
#include "src/cli/commands/commands.h"
#include "src/tools/io/files.h"
#include "src/tools/report/profile/output.h"
#include "src/tools/report/profile/saved.h"
#include "src/tools/report/web/page.h"
#include "src/tools/session/bound_caches.h"

namespace keel::cli {
namespace {

OptionGroup with_output_flags(Option source) {
  return {"Options",
          {source,
           kJsonOption,
           kHtmlOption,
           {"--csv", "FILE", "Also write a row for each step"},
           {"--node-data", "FILE", "Also write the operators' times for Model Explorer"},
           {"--top", "N", "Rows in each table; 0 for all (default: 15)"},
           {"--scope-depth", "N", "List modules at this depth, in place of their tree"}}};
}

void write_outputs(const ProfileReport& report, const Arguments& arguments, size_t rows) {
  if (arguments.has("--csv")) write_file(arguments.text("--csv"), to_csv(report));
  if (arguments.has("--node-data")) write_file(arguments.text("--node-data"), to_node_data(report));
  if (arguments.has("--html"))
    write_file(arguments.text("--html"), render_page("profile", to_json(report)));
  print(arguments.flag("--json") ? to_json(report).indented() : to_text(report, rows));
}

ExitStatus profile(const Arguments& arguments) {
  const size_t rows = arguments.rows(kDefaultProfileRows);
  const SessionOptions running = session_options(arguments);
  ProfileOptions options = profile_options(arguments);
  Session session(open_model(running), running, console());
  const BoundCaches caches(session, load_inputs(session, input_options(arguments)));
  options.prepare_ms = time_preparation(session, caches);
  session.run();
  options.schedule.warm_up(session);
  write_outputs(measure_profile(session, options), arguments, rows);
  return kSuccess;
}

ExitStatus report(const Arguments& arguments) {
  const size_t rows = arguments.rows(kDefaultProfileRows);
  const size_t scope_depth = arguments.integer("--scope-depth", 0, 1);
  write_outputs(load_profile_report(arguments.required("PROFILE"), scope_depth), arguments, rows);
  return kSuccess;
}

}  // namespace

Command profile_command() {
  OptionGroup options = with_output_flags(kModelArgument);
  options.options.push_back(
      {"--quick", nullptr, "Measure neither the roofline nor what other settings are worth"});
  return {"profile",
          "Show where a model's time goes, and what would make it faster",
          "  keel profile model.tflite --threads 1\n"
          "  keel profile model.tflite --html report.html --trace trace.json\n"
          "  keel profile model.tflite --json > before.json",
          {options, schedule_flags(), input_flags(), media_flags(), runner_flags(), trace_flags()},
          profile};
}

Command report_command() {
  return {"report",
          "Show a saved profile, from any device and without its model",
          "  keel profile model.tflite --json > profile.json\n"
          "  keel report profile.json --html report.html",
          {with_output_flags(
              {"PROFILE", nullptr, "What an app saved, or 'keel profile --json' printed"})},
          report};
}

}  // namespace keel::cli
