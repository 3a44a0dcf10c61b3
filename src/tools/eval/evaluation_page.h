#pragma once

#include <string>

#include "src/tools/eval/results.h"

namespace keel::tools {

// A page that works offline. It shows the pictures of the worst cases that it can still read.
std::string to_html(const Evaluation& evaluation);

}  // namespace keel::tools
