#include <algorithm>

#include "src/tools/common/failure.h"
#include "src/tools/io/formats/image.h"

namespace keel::tools {
namespace {

// Places in a PNG, whose first chunk is its header.
constexpr size_t kFirstChunk = 8;
constexpr size_t kBitDepth = 24;
constexpr size_t kColourType = 25;
constexpr char kGrey = 0;

// The decoder gives only colours. With this palette, a pixel's grey is its position.
void replace_palette_by_greys(std::string& png) {
  constexpr size_t kChunkHeader = 8;  // The length and the type.
  constexpr size_t kChecksum = 4;     // The decoder does not read it.
  for (size_t at = kFirstChunk; at + kChunkHeader <= png.size();) {
    size_t length = 0;
    for (size_t i = 0; i < 4; ++i) length = length << 8 | static_cast<uint8_t>(png[at + i]);
    const bool is_palette = png.compare(at + 4, 4, "PLTE") == 0;
    at += kChunkHeader;
    length = std::min(length, png.size() - at);
    for (size_t i = 0; is_palette && i < length; ++i) png[at + i] = static_cast<char>(i / 3);
    at += length + kChecksum;
  }
}

}  // namespace

Image decode_mask(std::string_view bytes) {
  if (is_jpeg(bytes)) reject("it is a JPEG, whose compression changes the classes; save it as PNG");
  if (!is_image(bytes)) reject("it is no PNG, BMP or .npy file");
  std::string file(bytes);
  int step = 1;  // The decoder stretches greys of fewer than 8 bits to 255.
  if (is_png(file) && file.size() > kColourType) {
    replace_palette_by_greys(file);
    const int bits = file[kBitDepth];
    if (file[kColourType] == kGrey && bits > 0 && bits < 8) step = 255 / ((1 << bits) - 1);
  }
  const Image colours = decode_image(file, 3);
  Image mask(colours.width, colours.height, 1, colours.white);
  for (size_t i = 0; i < mask.samples.size(); ++i) {
    const uint16_t* pixel = &colours.samples[3 * i];
    if (pixel[0] != pixel[1] || pixel[0] != pixel[2]) {
      reject(
          "it has colours, such as {},{},{}, and no class numbers; save it as a grey or "
          "indexed PNG",
          pixel[0], pixel[1], pixel[2]);
    }
    mask.samples[i] = static_cast<uint16_t>(pixel[0] / step);
  }
  return mask;
}

}  // namespace keel::tools
