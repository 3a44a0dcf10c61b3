#include <stb/stb_image_write.h>

#include <algorithm>

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-function"  // All its functions are static.
#include <stb/stb_easy_font.h>
#pragma GCC diagnostic pop

#include "src/tools/common/failure.h"
#include "src/tools/io/formats/image.h"

namespace keel::tools {

std::string encode_image(const Image& image, ImageFormat format) {
  constexpr int kJpegQuality = 88;
  constexpr int kLongestJpegSide = 65535;
  if (format == ImageFormat::kJpeg && std::max(image.width, image.height) > kLongestJpegSide) {
    reject("a picture of {} x {} pixels is too large for JPEG", image.width, image.height);
  }
  const std::vector<uint8_t> pixels(image.samples.begin(), image.samples.end());
  std::string bytes;
  stbi_write_func* append = [](void* target, void* data, int size) {
    static_cast<std::string*>(target)->append(static_cast<const char*>(data), size);
  };
  const auto write = [&](auto writer, auto... setting) {
    return writer(append, &bytes, image.width, image.height, image.channels, pixels.data(),
                  setting...);
  };
  const int is_written = format == ImageFormat::kPng ? write(stbi_write_png_to_func, /*stride=*/0)
                         : format == ImageFormat::kBmp
                             ? write(stbi_write_bmp_to_func)
                             : write(stbi_write_jpg_to_func, kJpegQuality);
  if (is_written == 0) reject("cannot encode the picture");
  return bytes;
}

std::vector<Box> text_strokes(std::string_view ascii) {
  struct Corner {
    float x, y, z;
    uint8_t colour[4];
  };
  constexpr size_t kMostStrokesOfALetter = 16;
  std::string text(ascii);
  std::vector<Corner> corners(4 * kMostStrokesOfALetter * text.size());
  const int count = stb_easy_font_print(0, 0, text.data(), nullptr, corners.data(),
                                        static_cast<int>(corners.size() * sizeof(Corner)));
  std::vector<Box> strokes;
  for (int i = 0; i < count; ++i) {
    const Corner& first = corners[4 * i];
    const Corner& opposite = corners[4 * i + 2];
    strokes.push_back({first.x, first.y, opposite.x - first.x, opposite.y - first.y});
  }
  return strokes;
}

}  // namespace keel::tools
