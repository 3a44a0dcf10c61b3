#include <set>

#include "src/cli/commands/commands.h"
#include "src/cli/task_flags.h"
#include "src/tools/common/text.h"
#include "src/tools/eval/evaluate.h"
#include "src/tools/eval/evaluation_page.h"
#include "src/tools/io/files.h"

namespace keel::cli {
namespace {

constexpr Option kRowsOption{"--top", "N", "Rows in each table; 0 for all (default: 10)"};

Shard parse_shard(const std::string& text) {
  const auto parts = split(text, '/');
  const int64_t number = parts.size() == 2 ? parse_integer(parts[0]).value_or(0) : 0;
  const int64_t count = parts.size() == 2 ? parse_integer(parts[1]).value_or(0) : 0;
  if (number < 1 || number > count || count > INT32_MAX) {
    reject("--shard takes I/N with I from 1 to N, not '{}'", text);
  }
  return {number, count};
}

// Only the flags that were given count, by name. A release that adds one can then still resume and
// merge what earlier ones stored.
std::string result_settings(const Arguments& arguments) {
  std::set<std::string> flags(std::begin(kResultFlags), std::end(kResultFlags));
  flags.insert(kAnswerFlags.begin(), kAnswerFlags.end());
  flags.insert({"--keypoint-sigmas", "--ignore-value"});
  for (const OptionGroup& group : {input_flags(), media_flags()}) {
    for (const Option& option : group.options) flags.emplace(split(option.names, ',')[0]);
  }
  std::string settings;
  for (const std::string& flag : flags) {
    for (const std::string& value : arguments.all(flag)) {
      settings += fmt::format("{}={}\n", flag, value);
    }
  }
  return settings;
}

void report(const Evaluation& evaluation, const Arguments& arguments) {
  const size_t rows = arguments.rows(10);
  print(arguments.flag("--json") ? to_json(evaluation).indented() : to_text(evaluation, rows));
  // Last, so that a path that cannot be written does not cost the results.
  if (arguments.has("--html")) {
    write_file(arguments.text("--html"), to_html(evaluation));
  }
}

ExitStatus eval(const Arguments& arguments) {
  EvaluationOptions options{.session = session_options(arguments),
                            .inputs = input_options(arguments, /*needs_seed_flag=*/true),
                            .task = task_options(arguments),
                            .data = {arguments.required("DATA"), arguments.text("--images")},
                            .keypoint_sigmas = arguments.numbers("--keypoint-sigmas"),
                            .references = arguments.text("--references"),
                            .limit = arguments.integer("--limit", INT64_MAX, 1, INT64_MAX),
                            .shard = parse_shard(arguments.text("--shard", "1/1")),
                            .workers = arguments.integer("--workers", 0, 1, 1024),
                            .checkpoint = arguments.text("--checkpoint"),
                            .predictions = arguments.text("--predictions"),
                            .settings = result_settings(arguments)};
  if (arguments.has("--ignore-value")) {
    options.ignored_value =
        static_cast<int>(arguments.integer("--ignore-value", 0, -1, UINT16_MAX));
  }
  const Evaluation evaluation = evaluate(options, console());
  report(evaluation, arguments);
  const EvaluationResults& results = evaluation.results;
  if (results.scored > 0 || results.skipped.empty()) return kSuccess;
  reject("no file could be scored; {}: {}", results.skipped[0].file, results.skipped[0].reason);
}

ExitStatus merge(const Arguments& arguments) {
  arguments.required("PARTS");
  report(merge_evaluations(arguments.all("PARTS"), console()), arguments);
  return kSuccess;
}

}  // namespace

Command eval_command() {
  return {
      "eval",
      "Score a model on classes, boxes, keypoints, masks, tags or reference outputs",
      "  keel eval model.tflite photos/ --html report.html\n"
      "  keel eval detector.tflite annotations.json --labels labels.txt --predictions found.jsonl\n"
      "  keel eval model.tflite list.csv --labels labels.txt --checkpoint progress.json\n"
      "  keel eval model.tflite photos/ --shard 1/4 --json > part1.json",
      {{"Options",
        {kModelArgument,
         {"DATA", nullptr,
          "A folder with a folder for each class, a list of FILE,LABEL,\n"
          "COCO annotations, YOLO's data.yaml,\n"
          "or a folder with images/ and labels/ or masks/"},
         {"--images", "DIR", "The pictures that DATA annotates (default: looked for beside it)"},
         {"--references", "DIR", "Expected outputs, as .npy or .npz files named like the inputs"},
         {"--keypoint-sigmas", "S,...",
          "Each keypoint's tolerance, or one for all (default: COCO's)"},
         {"--ignore-value", "N", "The mask value to ignore, or -1 for none (default: 255)"},
         {"--predictions", "FILE", "Save each file's answer, as a line of JSON"},
         {"--workers", "N", "Files at a time (default: the cores, with one thread each)"},
         {"--shard", "I/N", "Do the I-th of N parts, from 1; see 'keel merge'"},
         {"--checkpoint", "FILE", "Keep progress here, and resume from it"},
         {"--limit", "N", "Use only the first N files"},
         kRowsOption,
         kJsonOption,
         kHtmlOption}},
       task_flags(),
       input_flags(),
       media_flags(),
       runner_flags()},
      eval};
}

Command merge_command() {
  return {"merge",
          "Join the shards of an evaluation",
          "  keel merge part1.json part2.json part3.json --html report.html",
          {{"Options",
            {{"PARTS", nullptr, "What 'keel eval --shard I/N --json' printed", true},
             kRowsOption,
             kJsonOption,
             kHtmlOption}}},
          merge};
}

}  // namespace keel::cli
