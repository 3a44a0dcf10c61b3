#include <libexif/exif-data.h>
#include <stb/stb_image.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <cstring>
#include <memory>

#include "src/tools/common/failure.h"
#include "src/tools/io/formats/image.h"
#include "src/tools/io/formats/media/jpeg_decode.h"

namespace keel::tools {
namespace {

const uint8_t* as_unsigned(std::string_view bytes) {
  return reinterpret_cast<const uint8_t*>(bytes.data());
}

// Converts pixels of `stride` samples, which begin with red, green and blue.
template <typename Sample>
void copy_pixels(const Sample* pixel, int stride, Image& image) {
  for (size_t i = 0; i < image.samples.size(); i += image.channels, pixel += stride) {
    uint16_t* target = &image.samples[i];
    if (image.channels == 1) {  // The luma of ITU-R 601, with weights that add up to 2^16.
      *target = (19595U * pixel[0] + 38470U * pixel[1] + 7471U * pixel[2] + 0x8000) >> 16;
    } else {
      for (int channel = 0; channel < image.channels; ++channel) target[channel] = pixel[channel];
    }
  }
}

Image from_jpeg(const JpegPixels& pixels, int channels) {
  Image image(pixels.width, pixels.height, channels, 255);
  copy_pixels(pixels.rgba.data(), 4, image);
  return image;
}

// stb_image would fill the missing part of a BMP with black. Some writers leave its size at 0.
void expect_whole_bmp(std::string_view bytes) {
  const auto field = [&]<typename T>(size_t offset, T value) {
    if (offset + sizeof value <= bytes.size()) std::memcpy(&value, &bytes[offset], sizeof value);
    return std::abs(static_cast<double>(value));
  };
  double size = field(2, uint32_t{});
  if (size == 0 && field(14, uint32_t{}) >= 40) {  // The oldest header has other fields.
    const double row_bytes = 4 * std::ceil(field(18, int32_t{}) * field(28, uint16_t{}) / 32);
    size = field(10, uint32_t{}) + row_bytes * field(22, int32_t{});
  }
  if (size > static_cast<double>(bytes.size()))
    reject("the BMP is cut short: {} of {:.0f} bytes", bytes.size(), size);
}

Image decode_with_stb(std::string_view bytes, int channels) {
  const uint8_t* data = as_unsigned(bytes);
  const auto size = static_cast<int>(bytes.size());
  const auto check = [&](bool succeeded) {
    if (succeeded) return;
    const char* reason = stbi_failure_reason();
    reject("cannot decode the {}: {}", is_png(bytes) ? "PNG" : "BMP", reason ? reason : "damaged");
  };
  int width = 0;
  int height = 0;
  check(stbi_info_from_memory(data, size, &width, &height, nullptr) != 0);
  const bool is_deep = stbi_is_16_bit_from_memory(data, size) != 0;
  Image image(width, std::abs(int64_t{height}), channels, is_deep ? 65535 : 255);
  const auto load = [&](auto loader) {
    int stored_channels = 0;
    auto* pixels = loader(data, size, &width, &height, &stored_channels, 4);
    const std::unique_ptr<void, void (*)(void*)> cleanup(pixels, stbi_image_free);
    check(pixels != nullptr && width == image.width && height == image.height);
    copy_pixels(pixels, 4, image);
  };
  is_deep ? load(stbi_load_16_from_memory) : load(stbi_load_from_memory);
  return image;
}

// From 1 to 8.
int exif_orientation(std::string_view bytes) {
  const std::unique_ptr<ExifData, void (*)(ExifData*)> exif(
      exif_data_new_from_data(as_unsigned(bytes), bytes.size()), exif_data_unref);
  if (!exif) return 1;
  const ExifEntry* entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  const int value = exif_get_short(entry->data, exif_data_get_byte_order(exif.get()));
  return value >= 1 && value <= 8 ? value : 1;
}

Image turn_upright(Image stored, int orientation) {
  if (orientation == 1) return stored;
  const bool swaps_axes = orientation >= 5;
  const bool mirrors_x = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool mirrors_y =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Image upright(swaps_axes ? stored.height : stored.width,
                swaps_axes ? stored.width : stored.height, stored.channels, stored.white);
  for (int y = 0; y < upright.height; ++y) {
    for (int x = 0; x < upright.width; ++x) {
      int column = swaps_axes ? y : x;
      int row = swaps_axes ? x : y;
      if (mirrors_x) column = stored.width - 1 - column;
      if (mirrors_y) row = stored.height - 1 - row;
      std::copy_n(&stored.samples[stored.offset(column, row)], stored.channels,
                  &upright.samples[upright.offset(x, y)]);
    }
  }
  return upright;
}

}  // namespace

Image decode_image(std::string_view bytes, int channels) {
  if (bytes.size() > INT_MAX) reject("the picture's file is too large");
  if (is_jpeg(bytes))
    return turn_upright(from_jpeg(decode_jpeg(bytes), channels), exif_orientation(bytes));
  if (is_bmp(bytes)) expect_whole_bmp(bytes);
  Image image = decode_with_stb(bytes, channels);
  const std::string_view exif = find_png_chunk(bytes, "eXIf");
  if (exif.empty()) return image;
  // libexif needs the label that a JPEG has before the same data.
  return turn_upright(std::move(image), exif_orientation(std::string("Exif\0\0", 6).append(exif)));
}

}  // namespace keel::tools
