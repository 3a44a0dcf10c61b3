#include "src/cli/task_flags.h"

#include "src/tools/io/files.h"

namespace keel::cli {
namespace {

LabelOptions label_options(const Arguments& arguments) {
  LabelOptions options{.file = arguments.text_if_given("--labels"),
                       .scores = arguments.text_if_given("--scores")};
  if (options.file) options.content = read_file(*options.file);
  if (arguments.has("--label-offset")) {
    options.offset = arguments.integer("--label-offset", 0, INT32_MIN);
  }
  return options;
}

std::optional<double> share_if_given(const Arguments& arguments, std::string_view name) {
  if (!arguments.has(name)) return std::nullopt;
  const double share = arguments.number(name, 0);
  if (share > 1) reject("{} takes a number from 0 to 1, not {}", name, share);
  return share;
}

}  // namespace

OptionGroup task_flags() {
  return {
      "Task and labels",
      {{"--task", "KIND",
        "classification, detection, segmentation, keypoints,\n"
        "token-classification or embedding (default: recognised)"},
       {"--labels", "FILE", "Class names, one a line (default: those in the model)"},
       {"--label-offset", "N", "The class of the file's first name; negative skips names"},
       {"--scores", "NAME|INDEX", "The output that holds the classes' scores"},
       {"--min-score", "SCORE", "Leave out objects under this score"},
       {"--nms-iou", "IOU", "For YOLO: of two boxes that overlap by more, keep one (default: 0.7)"},
       {"--anchors", "W,H,...", "For YOLO's grids: anchors in pixels, the smallest first"},
       {"--padding-mask", "INPUT", "The input with zeros at padded tokens, or 'none'"}}};
}

TaskOptions task_options(const Arguments& arguments) {
  TaskOptions options{.labels = label_options(arguments),
                      .min_score = share_if_given(arguments, "--min-score"),
                      .nms_iou = share_if_given(arguments, "--nms-iou"),
                      .anchors = arguments.numbers("--anchors"),
                      .padding_mask = arguments.text_if_given("--padding-mask")};
  if (!options.padding_mask) options.padding_mask = arguments.text_if_given("--skip-padding");
  if (arguments.has("--task")) {
    options.task = about("--task", [&] { return parse_task(arguments.text("--task")); });
  }
  if (options.task == Task::kUnknown) options.task.reset();
  return options;
}

}  // namespace keel::cli
