#include "src/tools/io/formats/image.h"

#include "src/tools/common/failure.h"

namespace keel::tools {

Image::Image(int64_t width, int64_t height, int channels, int white)
    : width(static_cast<int>(width)),
      height(static_cast<int>(height)),
      channels(channels),
      white(white) {
  expect_size(width, height);
  samples.resize(width * height * channels);
}

void Image::expect_size(int64_t width, int64_t height) {
  constexpr int64_t kMostPixels = int64_t{1} << 28;
  if (width < 1 || height < 1) reject("a picture of {} x {} pixels is empty", width, height);
  if (width > kMostPixels / height) {
    reject("a picture of {} x {} pixels is too large: it is past the limit of {} pixels", width,
           height, kMostPixels);
  }
}

bool is_jpeg(std::string_view bytes) { return bytes.starts_with("\xff\xd8\xff"); }
bool is_png(std::string_view bytes) { return bytes.starts_with("\x89PNG\r\n\x1a\n"); }

std::string_view find_png_chunk(std::string_view bytes, std::string_view type) {
  constexpr size_t kFirstChunk = 8;
  constexpr size_t kChunkHeader = 8;  // The length and the type.
  constexpr size_t kChecksum = 4;
  if (!is_png(bytes)) return {};
  for (size_t at = kFirstChunk; at + kChunkHeader <= bytes.size();) {
    size_t length = 0;
    for (size_t i = 0; i < 4; ++i) length = length << 8 | static_cast<uint8_t>(bytes[at + i]);
    const std::string_view content = bytes.substr(at + kChunkHeader, length);
    if (bytes.substr(at + 4, 4) == type) return content;
    at += kChunkHeader + content.size() + kChecksum;
  }
  return {};
}

// Two letters are too few to tell it from raw data, so the size of the second header counts too.
bool is_bmp(std::string_view bytes) {
  return bytes.size() > 26 && bytes.starts_with("BM") && bytes[14] >= 12 && bytes[14] % 4 == 0 &&
         bytes.substr(15, 3) == std::string_view("\0\0\0", 3);
}

}  // namespace keel::tools
