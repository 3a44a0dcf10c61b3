#include "src/tools/common/failure.h"
#include "src/tools/io/formats/image.h"

namespace keel::tools {
namespace {

// Places in a PNG, whose first chunk is its header.
constexpr size_t kBitDepth = 24;
constexpr size_t kColourType = 25;
constexpr char kGrey = 0;

// The decoder gives only colours, and reads no checksum. With this palette, a pixel's grey is its
// position.
void replace_palette_by_greys(std::string& png) {
  const std::string_view palette = find_png_chunk(png, "PLTE");
  for (size_t i = 0; i < palette.size(); ++i)
    png[palette.data() - png.data() + i] = static_cast<char>(i / 3);
}

}  // namespace

bool has_ambiguous_palette(std::string_view bytes) {
  const std::string_view palette = find_png_chunk(bytes, "PLTE");
  bool differs = false;
  for (size_t i = 0; i + 2 < palette.size(); i += 3) {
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
