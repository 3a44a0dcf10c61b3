#pragma once

#include <cstdint>
#include <string>

#include "src/tools/io/files.h"

namespace keel::tools {

// Opens a file of predictions to add lines to it. It keeps the first `kept`, which a checkpoint has
// counted, and drops any that came after that was saved.
FileStream open_prediction_file(const std::string& path, int64_t kept);

}  // namespace keel::tools
