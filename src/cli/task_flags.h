// The flags that say what a model's outputs mean.
#pragma once

#include <array>

#include "src/cli/command.h"
#include "src/tools/tasks/task.h"

namespace keel::cli {

// --task, --labels, --min-score and the like.
OptionGroup task_flags();
TaskOptions task_options(const Arguments& arguments);
// Those of them that can change which answer is read from the outputs.
inline constexpr std::array kAnswerFlags = {"--task",    "--scores",  "--min-score",
                                            "--nms-iou", "--anchors", "--padding-mask"};

}  // namespace keel::cli
