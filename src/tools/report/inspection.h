// A model's contents, and the plan for running it.
#pragma once

#include <optional>
#include <string>

#include "keel/keel.hpp"
#include "src/tools/io/formats/json.h"
#include "src/tools/session/input_loader.h"

namespace keel::tools {

struct Inspection {
  std::string path;
  Model model;
  // One of these two is set.
  std::optional<Profile> plan;
  std::optional<Error> plan_error;
  keel_memory_usage memory{};
  keel_padding_info padding{};  // Its reason is the next field.
  std::string padding_reason;
};

// What keeps a model from running is the very thing that its user wants to see, so that is not
// thrown. Of the inputs, only the shapes count.
Inspection inspect(const SessionOptions& options, const InputOptions& inputs, Observer& observer);

Json to_json(const Inspection& inspection);
std::string to_text(const Inspection& inspection, bool summary_only);

}  // namespace keel::tools
