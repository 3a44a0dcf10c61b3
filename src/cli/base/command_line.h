#pragma once

#include <vector>

#include "src/cli/base/command.h"

namespace keel::cli {

// Parses the command line, and runs the command that it names or prints the help that it asks for.
ExitStatus dispatch(const std::vector<Command>& commands, int argc, char** argv);

}  // namespace keel::cli
