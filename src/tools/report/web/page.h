// Self-contained HTML reports. Their sources are the files in this folder, embedded by the build.
#pragma once

#include <string>
#include <string_view>

#include "src/tools/io/formats/json.h"

namespace keel::tools {

// The page that <name>.html, <name>*.css, <name>*.js and library_<name>*.js make of `data`.
std::string render_page(std::string_view name, const Json& data);

}  // namespace keel::tools
