// Whether two runs give the same answer, whatever their numbers.
#pragma once

#include <optional>
#include <string>

#include "src/tools/tasks/decoder.h"

namespace keel::tools {

struct AnswerChange {
  Task task = Task::kUnknown;
  std::optional<bool> has_changed;  // Nothing if the task is unclear.
  std::string summary;              // A sentence or two.
};

// Both sessions have just run on the same input.
AnswerChange compare_answers(const Session& first, const Session& second,
                             const TaskOptions& options, const std::optional<Placement>& placement);

}  // namespace keel::tools
