// Pictures: decoding, encoding, and resizing as Pillow does it, which is what most models were
// trained with.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace keel::tools {

struct Image {
  int width = 0;
  int height = 0;
  int channels = 0;  // Grey, RGB or RGBA.
  int white = 255;   // 65535 for 16 bits.
  std::vector<uint16_t> samples;

  Image(int64_t width, int64_t height, int channels, int white);
  // Rejects a picture that is empty, or too large to take memory for.
  static void expect_size(int64_t width, int64_t height);

  size_t offset(int x, int y) const { return (static_cast<size_t>(y) * width + x) * channels; }
};

bool is_jpeg(std::string_view bytes);
bool is_png(std::string_view bytes);
bool is_bmp(std::string_view bytes);
inline bool is_image(std::string_view bytes) {
  return is_jpeg(bytes) || is_png(bytes) || is_bmp(bytes);
}
// The content of the first chunk of this type. Empty if there is none, or the bytes are no PNG.
std::string_view find_png_chunk(std::string_view bytes, std::string_view type);

// Turns a picture upright as its EXIF data says, and converts it to 1, 3 or 4 channels.
Image decode_image(std::string_view bytes, int channels);

// One channel with the numbers that a PNG or a grey BMP stores: for a palette, its positions.
Image decode_mask(std::string_view bytes);
// True for a PNG whose palette has only greys, and others than their positions.
bool has_ambiguous_palette(std::string_view bytes);

enum class ImageFormat { kPng, kJpeg, kBmp };

// The picture must have 8 bits.
std::string encode_image(const Image& image, ImageFormat format);

// From the top left corner.
struct Box {
  double x = 0;
  double y = 0;
  double width = 0;
  double height = 0;
};

// The rectangles that spell printable ASCII, on a line of kTextHeight.
std::vector<Box> text_strokes(std::string_view ascii);
inline constexpr int kTextHeight = 10;

enum class Fit { kStretch, kCrop, kPad };
enum class ResamplingFilter { kBilinear, kBicubic, kNearest };

struct Resizing {
  Fit fit = Fit::kStretch;
  ResamplingFilter filter = ResamplingFilter::kBilinear;
  double crop = 1;  // The share of the width and of the height to keep, around the centre.
  int padding = 0;  // The grey of the bars of Fit::kPad, from 0 to 255.
};

// Where a resized picture lies on its original.
struct Placement {
  int width = 0;  // Of the original.
  int height = 0;
  Box view;  // What the resized picture covers, in the original's pixels. Padding lies outside
             // them.
};

inline Placement whole_picture(int width, int height) {
  return {width, height, {0, 0, static_cast<double>(width), static_cast<double>(height)}};
}

Image resize(const Image& image, int width, int height, const Resizing& resizing);
Placement place(const Image& image, int width, int height, const Resizing& resizing);

}  // namespace keel::tools
