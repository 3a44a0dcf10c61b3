#include "src/tools/io/formats/media/jpeg_decode.h"

#include <csetjmp>
#include <cstdio>
// Only after cstdio:
#include <jerror.h>
#include <jpeglib.h>

#include "src/tools/common/failure.h"
#include "src/tools/io/formats/image.h"

namespace keel::tools {
namespace {

// Each takes a pass over the picture, and may be a few bytes long.
constexpr int kMostScans = 500;

// libjpeg's handlers must not return, and exceptions cannot pass through its C.
class Decoder {
 public:
  Decoder() {
    info_.err = jpeg_std_error(&errors_);
    info_.client_data = this;
    errors_.error_exit = leave;
    errors_.emit_message = leave_if_data_is_missing;
    progress_.progress_monitor = leave_after_too_many_scans;
  }
  ~Decoder() { jpeg_destroy_decompress(&info_); }
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;

  // `calls` must hold nothing that has a destructor.
  template <typename Calls>
  void call(const Calls& calls) {
    if (setjmp(exit_) != 0) reject("the JPEG is damaged: {}", +message_);
    calls(info_);
  }
  jpeg_progress_mgr* scan_limit() { return &progress_; }

 private:
  static Decoder& of(j_common_ptr info) { return *static_cast<Decoder*>(info->client_data); }

  [[noreturn]] static void leave(j_common_ptr info) {
    info->err->format_message(info, of(info).message_);
    std::longjmp(of(info).exit_, 1);
  }

  // Cameras write files that draw other warnings, which do not spoil the picture.
  static void leave_if_data_is_missing(j_common_ptr info, int /*level*/) {
    if (info->err->msg_code == JWRN_JPEG_EOF || info->err->msg_code == JWRN_HIT_MARKER) leave(info);
  }

  static void leave_after_too_many_scans(j_common_ptr info) {
    Decoder& self = of(info);
    if (self.info_.input_scan_number <= kMostScans) return;
    std::snprintf(self.message_, sizeof self.message_, "it has more than %d scans", kMostScans);
    std::longjmp(self.exit_, 1);
  }

  jpeg_decompress_struct info_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  std::jmp_buf exit_{};
  char message_[JMSG_LENGTH_MAX] = {};
};

// Inks are stored inverted.
void convert_inks(std::vector<uint8_t>& pixels) {
  for (size_t i = 0; i < pixels.size(); i += 4) {
    for (size_t k = i; k < i + 3; ++k) pixels[k] = (pixels[k] * pixels[i + 3] + 127) / 255;
    pixels[i + 3] = 255;
  }
}

}  // namespace

JpegPixels decode_jpeg(std::string_view bytes) {
  Decoder decoder;
  JpegPixels pixels;
  bool is_ink = false;
  decoder.call([&](jpeg_decompress_struct& info) {
    jpeg_create_decompress(&info);
    info.progress = decoder.scan_limit();
    jpeg_mem_src(&info, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
    jpeg_read_header(&info, TRUE);
    is_ink = info.out_color_space == JCS_CMYK;
    pixels.width = static_cast<int>(info.image_width);
    pixels.height = static_cast<int>(info.image_height);
  });
  Image::expect_size(pixels.width, pixels.height);
  const size_t row_bytes = size_t{4} * pixels.width;
  pixels.rgba.resize(row_bytes * pixels.height);
  decoder.call([&](jpeg_decompress_struct& info) {
    if (!is_ink) info.out_color_space = JCS_EXT_RGBA;
    jpeg_start_decompress(&info);
    while (info.output_scanline < info.output_height) {
      JSAMPROW row = &pixels.rgba[info.output_scanline * row_bytes];
      jpeg_read_scanlines(&info, &row, 1);
    }
    jpeg_finish_decompress(&info);
  });
  if (is_ink) convert_inks(pixels.rgba);
  return pixels;
}

}  // namespace keel::tools
