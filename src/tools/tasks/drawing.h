// Draws an answer on its picture.
#pragma once

#include <string>

#include "src/tools/tasks/answer.h"

namespace keel::tools {

// By the file's extension. Rejects any but those of PNG, JPEG and BMP.
ImageFormat format_to_draw(const std::string& path);

// `picture` is RGB, and may be scaled from the answer's size. The result has 8 bits. An object
// with a score of NaN, such as an annotation, shows none.
Image draw(Image picture, const Answer& answer, const Labels& labels);

}  // namespace keel::tools
