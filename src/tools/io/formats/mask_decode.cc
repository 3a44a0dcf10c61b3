#include <algorithm>
#include <utility>

#include "src/tools/common/failure.h"
#include "src/tools/io/formats/image.h"

namespace keel::tools {
namespace {

// Places in a PNG, whose first chunk is its header.
constexpr size_t kFirstChunk = 8;
constexpr size_t kBitDepth = 24;
constexpr size_t kColourType = 25;
constexpr char kGrey = 0;

// Where a PNG has the red, green and blue of each colour. The size is zero without a palette.
std::pair<size_t, size_t> find_palette(std::string_view png) {
  constexpr size_t kChunkHeader = 8;  // The length and the type.
  constexpr size_t kChecksum = 4;
  for (size_t at = kFirstChunk; at + kChunkHeader <= png.size();) {
    size_t length = 0;
    for (size_t i = 0; i < 4; ++i) length = length << 8 | static_cast<uint8_t>(png[at + i]);
    const bool is_palette = png.substr(at + 4, 4) == "PLTE";
    at += kChunkHeader;
    length = std::min(length, png.size() - at);
    if (is_palette) return {at, length};
    at += length + kChecksum;
  }
  return {};
}

// The decoder gives only colours, and reads no checksum. With this palette, a pixel's grey is its
// position.
void replace_palette_by_greys(std::string& png) {
  const auto [begin, size] = find_palette(png);
  for (size_t i = 0; i < size; ++i) png[begin + i] = static_cast<char>(i / 3);
}

}  // namespace

bool has_ambiguous_palette(std::string_view bytes) {
  const auto [begin, size] = is_png(bytes) ? find_palette(bytes) : std::pair<size_t, size_t>();
  const std::string_view palette = bytes.substr(begin, size);
  bool differs = false;
  for (size_t i = 0; i + 2 < size; i += 3) {
    if (palette[i] != palette[i + 1] || palette[i] != palette[i + 2]) return false;
    const auto grey = static_cast<uint8_t>(palette[i]);
    differs = differs || (grey != i / 3 && grey != 0);  // Black pads a palette.
  }
  return differs;
}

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
  const Image colours = decode_image(file, 4);
  Image mask(colours.width, colours.height, 1, colours.white);
  bool is_one_grey = true;
  bool is_one_alpha = true;
  for (size_t i = 0; i < mask.samples.size(); ++i) {
    const uint16_t* pixel = &colours.samples[4 * i];
    if (pixel[0] != pixel[1] || pixel[0] != pixel[2]) {
      reject(
          "it has colours, such as {},{},{}, and no class numbers; save it as a grey or "
          "indexed PNG",
          pixel[0], pixel[1], pixel[2]);
    }
    mask.samples[i] = static_cast<uint16_t>(pixel[0] / step);
    is_one_grey = is_one_grey && pixel[0] == colours.samples[0];
    is_one_alpha = is_one_alpha && pixel[3] == colours.samples[3];
  }
  if (is_one_grey && !is_one_alpha)
    reject("its pixels differ only in transparency; save that channel as a grey PNG");
  return mask;
}

}  // namespace keel::tools
