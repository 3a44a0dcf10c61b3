// Which file goes to which input of a runner.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "src/cli/session/session.h"
#include "src/cli/tensors/array.h"

namespace keel::cli {

inline constexpr Option kShapeOption{"--shape", "[NAME=]1,2,3", "Resize an input", true};

// --input, --shape, --seed and --range.
OptionGroup input_options();

// Applies --shape.
void resize_inputs(Runner& runner, const Arguments& arguments);

enum class MissingInput { kReject, kSeed };

// Applies --shape, and returns one array for each input.
std::vector<Array> load_inputs(Session& session, const Arguments& arguments, MissingInput missing);

void set_inputs(Runner& runner, const std::vector<Array>& inputs);

}  // namespace keel::cli
