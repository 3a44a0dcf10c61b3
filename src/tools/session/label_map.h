// Label files that are no lines of names, but data in some syntax.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace keel::tools {

// Both give lines of a number and a name, as parse_labels takes them.

// Of a list or a map by number, in JSON or Python; of a Hugging Face config.json; or of a label map
// of TensorFlow's Object Detection API. Nothing if the text is none of those.
std::optional<std::vector<std::string>> lines_of_label_map(std::string_view text);

// Of Ultralytics' description of a data set or a model.
std::vector<std::string> lines_of_yolo_names(std::string_view description);

}  // namespace keel::tools
