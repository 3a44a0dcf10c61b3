// Ultralytics describes a data set in YAML, and an exported model in JSON or as a Python
// dictionary.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace keel::tools {

bool is_yaml_file(std::string_view path);

// What any of the three has under `key`: one value, a list, or values by number with gaps left
// empty. Nothing if the key is missing.
std::vector<std::string> yolo_values(std::string_view description, std::string_view key);
// The same for text that is only such a value.
std::vector<std::string> literal_values(std::string_view text);

}  // namespace keel::tools
