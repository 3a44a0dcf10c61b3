#include "src/tools/tasks/task.h"

#include <algorithm>
#include <span>

#include "src/tools/common/failure.h"
#include "src/tools/common/text.h"

namespace keel::tools {
namespace {

constexpr const char* kNames[] = {"unknown",   "classification",       "detection", "segmentation",
                                  "keypoints", "token-classification", "embedding"};

}  // namespace

const char* task_name(Task task) { return kNames[static_cast<int>(task)]; }

Task parse_task(std::string_view name) {
  std::string spelling = name == "embeddings" ? "embedding" : std::string(name);
  std::ranges::replace(spelling, '_', '-');
  const auto found = std::find(std::begin(kNames), std::end(kNames), spelling);
  if (found == std::end(kNames)) {
    reject("there is no task '{}'; there are {}", name, join(std::span(kNames).subspan(1), ", "));
  }
  return static_cast<Task>(found - std::begin(kNames));
}

}  // namespace keel::tools
