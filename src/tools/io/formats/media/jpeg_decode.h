#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace keel::tools {

struct JpegPixels {
  int width = 0;
  int height = 0;
  std::vector<uint8_t> rgba;
};

JpegPixels decode_jpeg(std::string_view bytes);

}  // namespace keel::tools
